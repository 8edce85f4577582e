// Whether the triangles round each vertex belong together. model/fans.py parts those that do not.
#include "kernel.h"

namespace {

const uint32_t PAIRED = ~0u;

// Disjoint sets of corners, and what is known of those at each vertex.
struct Fans {
    const uint32_t* corners;
    uint32_t *above, *counts, *closed;

    uint32_t root(uint32_t corner) {
        while (above[corner] != corner)
            corner = above[corner] = above[above[corner]];
        return corner;
    }

    void join(uint32_t one, uint32_t other) {
        uint32_t a = root(one), b = root(other);
        above[upper(a, b)] = lower(a, b);
        if (a == b)
            closed[corners[one]] = 1;
        else
            counts[corners[one]]--;
    }
};

} // namespace

// Return whether no edge has more than two triangles, no two triangles lie back to back, and no
// closed fan shares its vertex with another fan. `scratch` is zeroed: two entries a corner and two
// a vertex.
//
// `corner_edges` are those of `kernel_edges`, for the `count` corners of a triangle list.
KERNEL int kernel_is_one_surface(const uint32_t* corners, const uint32_t* corner_edges,
                                 size_t count, size_t vertex_count, uint32_t* scratch) {
    assert(count % 3 == 0 && all_below(corners, count, vertex_count));
    assert(all_below(corner_edges, count, count));
    assert(all_zero(scratch, 2 * (count + vertex_count) * sizeof(uint32_t)));
    uint32_t* waiting = scratch; // for each edge, one more than the first corner that it leaves
    Fans fans{corners, scratch + count, scratch + 2 * count, scratch + 2 * count + vertex_count};
    for (uint32_t corner = 0; corner < count; ++corner) {
        fans.above[corner] = corner;
        fans.counts[corners[corner]]++;
    }
    for (uint32_t one = 0; one < count; ++one) {
        uint32_t& first = waiting[corner_edges[one]];
        if (!first) {
            first = one + 1;
            continue;
        }
        uint32_t other = first - 1;
        if (first == PAIRED || corners[previous_corner(one)] == corners[previous_corner(other)])
            return 0;
        first = PAIRED;
        bool alike = corners[one] == corners[other];
        fans.join(one, alike ? other : next_corner(other));
        fans.join(next_corner(one), alike ? next_corner(other) : other);
    }
    for (size_t vertex = 0; vertex < vertex_count; ++vertex)
        if (fans.closed[vertex] && fans.counts[vertex] > 1)
            return 0;
    return 1;
}
