// Cut a triangle list into spatially compact parts of nearly equal size, by k-d bisection.
#include "steps.h"

namespace {

struct Item {
    Vec3 centre;
    uint32_t triangle;
};

// Move about `goal` items, those lowest along the longest axis, to the front, keeping the order on
// each side. Returns how many moved. The axis and the pivot come from a sample.
size_t bisect(Item* items, Item* scratch, size_t count, size_t goal) {
    const size_t most = 511;
    Vec3 sample[most], low = items[0].centre, high = low;
    size_t size = lower(most, count / 32 + 15);
    for (size_t i = 0; i < size; ++i) {
        // Steps of the golden ratio cannot fall in with the rows of a grid.
        sample[i] = items[uint32_t(i * 0x9e3779b9u) * uint64_t(count) >> 32].centre;
        low = lower(low, sample[i]);
        high = upper(high, sample[i]);
    }
    Vec3 extent = high - low;
    int axis = extent.x >= upper(extent.y, extent.z) ? 0 : extent.y >= extent.z ? 1 : 2;
    sort(sample, size, [&](const Vec3& centre) { return centre[axis]; });
    float pivot = sample[size * goal / count][axis];

    size_t front = 0, back = 0;
    for (size_t i = 0; i < count; ++i) {
        bool below = items[i].centre[axis] < pivot;
        Item item = items[i];
        items[front] = scratch[back] = item;
        front += below;
        back += !below;
    }
    memcpy(items + front, scratch, back * sizeof(Item));
    bool balanced = 2 * front > goal && 2 * back > count - goal;
    return balanced ? front : goal; // coincident triangles are split by their order
}

uint32_t* subdivide(Item* items, Item* scratch, size_t count, size_t part_size, uint32_t* sizes) {
    size_t parts = (count + part_size / 2) / part_size;
    if (parts < 2) {
        *sizes = uint32_t(count);
        return sizes + 1;
    }
    size_t front = bisect(items, scratch, count, count * (parts / 2) / parts);
    sizes = subdivide(items, scratch, front, part_size, sizes);
    return subdivide(items + front, scratch, count - front, part_size, sizes);
}

} // namespace

size_t split(uint32_t* order, uint32_t* sizes, const uint32_t* corners, size_t count, const Vec3* positions, size_t part_size) {
    Item *items = allocate_unset<Item>(count), *scratch = allocate_unset<Item>(count);
    for (size_t i = 0; i < count; ++i, corners += 3)
        items[i] = {positions[corners[0]] + positions[corners[1]] + positions[corners[2]], uint32_t(i)};
    size_t parts = subdivide(items, scratch, count, part_size, sizes) - sizes;
    for (size_t i = 0; i < count; ++i)
        order[i] = items[i].triangle;
    return parts;
}

KERNEL ptrdiff_t kernel_split(uint32_t* order, uint32_t* sizes, const uint32_t* corners, size_t count,
                              const Vec3* positions, size_t part_size) {
    return with_memory([&] { return split(order, sizes, corners, count, positions, part_size); });
}
