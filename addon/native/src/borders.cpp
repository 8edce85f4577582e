// Where vertices are, which are in the same place, where a mesh is open, and where its sections
// touch.
#include "numbering.h"
#include "part.h"

namespace {

void find_firsts(uint32_t* firsts, const Vec3* positions, size_t count) {
    Numbering numbering(count);
    for (uint32_t i = 0; i < count; ++i) {
        Vec3 position = positions[i] + Vec3{}; // -0.0 is the same place as 0.0
        firsts[i] = numbering.find(hash_bytes(&position, sizeof(position)), i, [&](uint32_t other) {
            Vec3 earlier = positions[other] + Vec3{};
            return !memcmp(&earlier, &position, sizeof(position));
        });
    }
}

size_t find_open(uint32_t* firsts, const Vec3* positions, size_t vertex_count,
                 const uint32_t* corners, size_t count) {
    find_firsts(firsts, positions, vertex_count);
    // Round a closed vertex, every neighbour comes once before it and once after it.
    uint32_t* balances = allocate<uint32_t>(vertex_count);
    auto tag = [](uint32_t place) {
        return uint32_t(mixed(1, place) * (mixed(1, place) >> 32) >> 32);
    };
    for (const uint32_t* t = corners; t < corners + 3 * count; t += 3) {
        uint32_t a = firsts[t[0]], b = firsts[t[1]], c = firsts[t[2]];
        balances[a] += tag(b) - tag(c);
        balances[b] += tag(c) - tag(a);
        balances[c] += tag(a) - tag(b);
    }
    size_t open = 0;
    for (uint32_t& first : Span<uint32_t>{firsts, vertex_count})
        if (balances[first])
            ++open;
        else
            first = NONE;
    return open;
}

} // namespace

// Read the position of each of `count` rows of `width` bytes. Each part has the next of the
// `counts` rows, and those add up to no more than `count`.
KERNEL void kernel_read_positions(Vec3* out, const char* rows, [[maybe_unused]] size_t count,
                                  size_t width, const uint32_t* counts, const Part* parts,
                                  size_t part_count) {
    for (size_t n = 0, first = 0; n < part_count; first += counts[n++]) {
        assert(first + counts[n] <= count && parts[n].position.width == 3);
        parts[n].position.read(rows + first * width, width, counts[n],
                               reinterpret_cast<float*>(out + first), 3);
    }
}

// Write for each position the number of the first that is equal to it.
KERNEL ptrdiff_t kernel_first_positions(uint32_t* firsts, const Vec3* positions, size_t count) {
    assert(count < NONE);
    return with_memory([&] { find_firsts(firsts, positions, count); });
}

// Write the same for the vertices on open edges of `count` triangles, and NONE for all others.
// Returns how many are on one.
KERNEL ptrdiff_t kernel_open_vertices(uint32_t* firsts, const Vec3* positions, size_t vertex_count,
                                      const uint32_t* corners, size_t count) {
    assert(vertex_count < NONE && all_below(corners, 3 * count, vertex_count));
    return with_memory([&] { return find_open(firsts, positions, vertex_count, corners, count); });
}

// Tell for each of `count` meshes whether it has an open edge. Each takes the next of the positions
// and of the corners, which count from its own first vertex. `sizes` has how many of each.
KERNEL ptrdiff_t kernel_open_meshes(uint8_t* is_open, const uint32_t (*sizes)[2], size_t count,
                                    const Vec3* positions, [[maybe_unused]] size_t all_vertices,
                                    const uint32_t* corners, [[maybe_unused]] size_t all_corners) {
    for (size_t n = 0, vertex = 0, corner = 0; n < count; ++n) {
        size_t vertex_count = sizes[n][0], corner_count = sizes[n][1];
        assert(vertex + vertex_count <= all_vertices && corner + corner_count <= all_corners);
        assert(all_below(corners + corner, corner_count, vertex_count));
        ptrdiff_t open = with_memory([&] {
            return find_open(allocate_unset<uint32_t>(vertex_count), positions + vertex,
                             vertex_count, corners + corner, corner_count / 3);
        });
        if (open == OUT_OF_MEMORY)
            return open;
        is_open[n] = open > 0;
        vertex += vertex_count;
        corner += corner_count;
    }
    return 0;
}

// Mark the places that these triangles touch as `owner`'s, or as shared (0) if they are another's.
// An unmarked place has NONE.
//
// `owner` is neither of those. `places` has each vertex's, which is below `vertex_count`.
KERNEL void kernel_claim_places(uint32_t* owners, const uint32_t* places,
                                [[maybe_unused]] size_t vertex_count, const uint32_t* corners,
                                [[maybe_unused]] size_t triangle_count, const uint32_t* triangles,
                                size_t count, uint32_t owner) {
    assert(owner != 0 && owner != NONE && all_below(triangles, count, triangle_count));
    for (size_t triangle : Span<const uint32_t>{triangles, count})
        for (uint32_t wedge : Span<const uint32_t>{corners + 3 * triangle, 3}) {
            assert(wedge < vertex_count && places[wedge] < vertex_count);
            uint32_t& marked = owners[places[wedge]];
            marked = marked == NONE || marked == owner ? owner : 0;
        }
}
