// Connectivity of triangle lists.
#include "kernel.h"

namespace {

// Call `visit(corner, lower vertex, higher vertex)` for the edge that leaves each corner.
template <typename Visit> void each_edge(const uint32_t* corners, size_t count, Visit visit) {
    for (size_t i = 0; i < count; i += 3) {
        uint32_t a = corners[i], b = corners[i + 1], c = corners[i + 2];
        visit(i, lower(a, b), upper(a, b));
        visit(i + 1, lower(b, c), upper(b, c));
        visit(i + 2, lower(c, a), upper(c, a));
    }
}

} // namespace

// Number the distinct edges of a triangle list in order of (lower vertex, higher vertex), and write
// the number of the edge that leaves each corner. Returns the number of edges.
//
// A counting sort groups the corners by the lower vertex of their edge. `ends` (vertex_count + 1,
// zeroed) and `grouped` (corner_count) are scratch.
KERNEL size_t kernel_number_edges(uint32_t* corner_edges, const uint32_t* corners,
                                  size_t corner_count, size_t vertex_count, uint32_t* ends,
                                  uint32_t* grouped) {
    assert(corner_count % 3 == 0 && corner_count <= UINT32_MAX);
    assert(all_below(corners, corner_count, vertex_count));
    assert(all_zero(ends, (vertex_count + 1) * sizeof(uint32_t)));
    each_edge(corners, corner_count, [&](size_t, uint32_t low, uint32_t) { ends[low + 1]++; });
    for (size_t v = 0; v < vertex_count; ++v)
        ends[v + 1] += ends[v];
    uint32_t* highs = corner_edges; // each corner's entry is read before it is overwritten
    each_edge(corners, corner_count, [&](size_t corner, uint32_t low, uint32_t high) {
        grouped[ends[low]++] = uint32_t(corner);
        highs[corner] = high;
    });

    size_t edge_count = 0;
    for (uint32_t low = 0, begin = 0; low < vertex_count; begin = ends[low++]) {
        uint32_t* group = grouped + begin;
        size_t size = ends[low] - begin;
        uint32_t previous = ~0u;
        auto add = [&](uint32_t corner, uint32_t high) {
            edge_count += high != previous;
            previous = high;
            corner_edges[corner] = uint32_t(edge_count - 1);
        };
        uint64_t few[24]; // the higher vertex above the corner
        if (size > sizeof(few) / sizeof(*few)) {
            sort(group, size, [&](uint32_t corner) { return highs[corner]; });
            for (uint32_t corner : Span<uint32_t>{group, size})
                add(corner, highs[corner]);
            continue;
        }
        for (size_t i = 0; i < size; ++i) {
            uint64_t key = uint64_t(highs[group[i]]) << 32 | group[i];
            size_t at = i;
            for (; at > 0 && few[at - 1] > key; --at)
                few[at] = few[at - 1];
            few[at] = key;
        }
        for (uint64_t key : Span<uint64_t>{few, size})
            add(uint32_t(key), uint32_t(key >> 32));
    }
    return edge_count;
}

// Write the lower and the higher vertex of each edge that `kernel_number_edges` has numbered.
KERNEL void kernel_edge_vertices(uint32_t* edges, [[maybe_unused]] size_t edge_count,
                                 const uint32_t* corner_edges, const uint32_t* corners,
                                 size_t corner_count) {
    assert(corner_count % 3 == 0 && all_below(corner_edges, corner_count, edge_count));
    each_edge(corners, corner_count, [&](size_t corner, uint32_t low, uint32_t high) {
        uint32_t* edge = edges + 2 * size_t(corner_edges[corner]);
        edge[0] = low;
        edge[1] = high;
    });
}

// Return whether every triangle has three different vertices, all below `vertex_count`, and every
// vertex has a triangle. This one takes any indices. `used` is a zeroed byte a vertex.
KERNEL int kernel_is_valid_and_compact(const uint32_t* corners, size_t corner_count,
                                       size_t vertex_count, uint8_t* used) {
    assert(corner_count % 3 == 0 && all_zero(used, vertex_count));
    for (const uint32_t* t = corners; t < corners + corner_count; t += 3) {
        uint32_t a = t[0], b = t[1], c = t[2];
        if (a == b || b == c || c == a || upper(a, upper(b, c)) >= vertex_count)
            return 0;
        used[a] = used[b] = used[c] = 1;
    }
    return !memchr(used, 0, vertex_count);
}

// Renumber `indices` from 0 in order of first use. `used` receives the old number of each new one,
// and their count is returned. `table` is zeroed scratch of 2^bits entries, more than `count`.
KERNEL size_t kernel_compact(uint32_t* local, uint32_t* used, const uint32_t* indices, size_t count,
                             uint32_t* table, int bits) {
    assert(bits > 0 && bits <= 32 && count < size_t(1) << bits);
    assert(all_zero(table, sizeof(uint32_t) << bits));
    size_t mask = (size_t(1) << bits) - 1;
    uint32_t used_count = 0;
    for (size_t i = 0; i < count; ++i) {
        size_t slot = (indices[i] * 0x9e3779b97f4a7c15ull) >> (64 - bits);
        while (table[slot] && used[table[slot] - 1] != indices[i])
            slot = (slot + 1) & mask;
        if (!table[slot]) {
            used[used_count++] = indices[i];
            table[slot] = used_count;
        }
        local[i] = table[slot] - 1;
    }
    return used_count;
}
