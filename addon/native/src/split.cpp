// Cut a triangle list into spatially compact parts of nearly equal size, by k-d bisection.
//
// The planes are chosen from a sample, so the triangles themselves are looked at only once.
#include "steps.h"

namespace {

const double SAMPLES = 8; // for each part, times the root of its size

struct Item {
    Vec3 centre;
    uint32_t triangle;

    // Orders items along an axis, and coincident ones by their numbers.
    uint64_t key(int axis) const {
        uint32_t bits = __builtin_bit_cast(uint32_t, centre[axis]);
        return uint64_t(bits ^ (bits >> 31 ? ~0u : 1u << 31)) << 32 | triangle;
    }
};

struct Plane {
    int axis;
    uint64_t key; // the lowest on its far side
};

// Quickselect: move the item of this rank to its place, with all lower ones before it. Keys are
// distinct.
template <typename Key> void partition(Span<Item> items, size_t rank, Key key) {
    for (uint32_t dice = 1; items.count > 1;) {
        dice = dice * 1664525 + 1013904223;
        Item *last = items.end() - 1, &chosen = items.first[uint64_t(dice) * items.count >> 32],
             pivot = chosen;
        size_t below = 0;
        chosen = *last;
        for (Item& item : Span<Item>{items.first, items.count - 1}) {
            Item own = item;
            item = items.first[below];
            items.first[below] = own;
            below += key(own) < key(pivot);
        }
        *last = items.first[below];
        items.first[below] = pivot;
        if (rank <= below)
            items.count = rank == below ? 0 : below;
        else {
            items = {items.first + below + 1, items.count - below - 1};
            rank -= below + 1;
        }
    }
}

// Parts `first` to `end` are halved by the plane that has the number of the second half's first.
void choose_planes(Plane* planes, size_t first, size_t end, Span<Item> sample) {
    if (end - first < 2)
        return;
    Vec3 low = sample.first->centre, high = low;
    for (const Item& item : sample) {
        low = lower(low, item.centre);
        high = upper(high, item.centre);
    }
    Vec3 extent = high - low;
    int axis = extent.x >= upper(extent.y, extent.z) ? 0 : extent.y >= extent.z ? 1 : 2;
    size_t middle = (first + end) / 2, front = sample.count * (middle - first) / (end - first);
    partition(sample, front, [&](const Item& item) { return item.key(axis); });
    planes[middle] = {axis, sample.first[front].key(axis)};
    choose_planes(planes, first, middle, {sample.first, front});
    choose_planes(planes, middle, end, {sample.first + front, sample.count - front});
}

uint32_t part_of(const Item& item, const Plane* planes, size_t part_count) {
    size_t first = 0, end = part_count;
    while (end - first > 1) {
        size_t middle = (first + end) / 2;
        (item.key(planes[middle].axis) < planes[middle].key ? end : first) = middle;
    }
    return uint32_t(first);
}

} // namespace

void split(uint32_t* order, Span<uint32_t> sizes, Triangles triangles, const Vec3* positions) {
    auto item = [&](size_t triangle) {
        const uint32_t* t = triangles.places + 3 * triangle;
        return Item{positions[t[0]] + positions[t[1]] + positions[t[2]], uint32_t(triangle)};
    };
    size_t count = triangles.count, parts = sizes.count;
    size_t sample_size =
        parts > 1 ? lower(count, parts * size_t(SAMPLES * sqrt(double(count / parts)))) : 0;
    Item* sample = allocate_unset<Item>(sample_size);
    for (size_t i = 0; i < sample_size; ++i) {
        // One from each stretch. Steps of the golden ratio cannot fall in with the rows of a grid.
        size_t start = i * count / sample_size, length = (i + 1) * count / sample_size - start;
        sample[i] = item(start + (uint32_t(i * 0x9e3779b9u) * uint64_t(length) >> 32));
    }
    Plane* planes = allocate_unset<Plane>(parts);
    choose_planes(planes, 0, parts, {sample, sample_size});

    uint32_t *owners = allocate_unset<uint32_t>(count), *next = allocate<uint32_t>(parts);
    memset(sizes.first, 0, parts * sizeof(uint32_t));
    for (size_t i = 0; i < count; ++i)
        ++sizes.first[owners[i] = part_of(item(i), planes, parts)];
    for (size_t part = 1; part < parts; ++part)
        next[part] = next[part - 1] + sizes.first[part - 1];
    for (uint32_t i = 0; i < count; ++i)
        order[next[owners[i]]++] = i;
}

// Write the numbers of `count` triangles to `order`, part after part, and the parts' `sizes`. There
// are from 1 to `count` parts.
KERNEL ptrdiff_t kernel_split(uint32_t* order, uint32_t* sizes, size_t part_count,
                              const uint32_t* corners, size_t count, const Vec3* positions,
                              [[maybe_unused]] size_t vertex_count) {
    assert(part_count > 0 && part_count <= count && all_below(corners, 3 * count, vertex_count));
    return with_memory([&] { split(order, {sizes, part_count}, {corners, count}, positions); });
}
