// Turn the chunks of a cut into one triangle mesh.
#include "chunk.h"
#include "graph.h"
#include "numbering.h"

using graph::Run;
using graph::SOURCE;

namespace {

// The unused end of an array.
template <typename T> struct Room {
    T* next;
    size_t left;

    T* take(size_t count) {
        if (count > left)
            return nullptr;
        left -= count;
        return (next += count) - count;
    }
};

// Appends one group after another to the same arrays.
struct Joiner {
    uint32_t* rows;
    Vec3* moved;
    size_t row_room, words;
    Room<uint32_t> corners, numbers;
    uint64_t mesh_vertices, mesh_triangles;
    uint32_t *own_corners, *slice; // scratch
    size_t row_count = 0, moved_count = 0;

    bool add(Chunk chunk, size_t vertices, Span<const Run> runs, const uint8_t* drawn) {
        size_t triangles = 0, originals = 0;
        for (const Run& run : runs) {
            triangles += run.triangles;
            originals += run.source == SOURCE ? run.triangles : 0;
        }
        if (vertices > row_room - row_count || upper(vertices / 3, triangles) > MOST_TRIANGLES)
            return false;
        uint32_t* own_rows = rows + row_count * words;
        bool sound =
            read_rows(chunk, own_rows, vertices) &&
            chunk.read_triangles(own_corners, triangles, vertices) &&
            has_known_vertices(own_rows, words, vertices, own_corners, originals, mesh_vertices) &&
            (!originals || read_originals(chunk, originals)) &&
            (chunk.is_finished() || read_moved(chunk, vertices)) && chunk.is_finished() &&
            copy_drawn(runs, drawn);
        for (size_t row = 0; sound && row < vertices; ++row)
            own_rows[row * words] = vertex_number(own_rows[row * words], row);
        row_count += vertices;
        return sound;
    }

    // The rows since the last that moved did not.
    void pad_moved() {
        for (; moved_count < row_count; ++moved_count)
            moved[moved_count] = {NAN, NAN, NAN};
    }

  private:
    bool read_rows(Chunk& chunk, uint32_t* out, size_t count) const {
        if (4 * words <= WIDEST_STREAM)
            return chunk.read_attributes(out, count, 4 * words);
        for (size_t at = 0; at < words; at += WIDEST_STREAM / 4) {
            size_t width = lower(words - at, WIDEST_STREAM / 4);
            if (!chunk.read_attributes(slice, count, 4 * width))
                return false;
            for (size_t row = 0; row < count; ++row)
                memcpy(out + row * words + at, slice + row * width, 4 * width);
        }
        return true;
    }

    // Number them, and turn each back so that its corners are in the source's order.
    bool read_originals(Chunk& chunk, size_t count) {
        uint32_t* codes = numbers.take(count);
        if (!codes || !chunk.read_attributes(codes, count, sizeof *codes))
            return false;
        uint32_t highest = 0;
        for (size_t i = 0; i < count; ++i) {
            uint32_t* own = own_corners + 3 * i;
            uint32_t twice[] = {own[0], own[1], own[2], own[0], own[1], own[2]};
            memcpy(own, twice + (codes[i] & 3), 3 * sizeof *own);
            codes[i] = triangle_number(codes[i], i);
            highest = upper(highest, codes[i]);
        }
        return is_below(highest, mesh_triangles);
    }

    bool read_moved(Chunk& chunk, size_t count) {
        pad_moved();
        moved_count += count;
        return chunk.read_attributes(moved + row_count, count, sizeof *moved);
    }

    bool copy_drawn(Span<const Run> runs, const uint8_t* drawn) {
        const uint32_t *from = own_corners, first_row = uint32_t(row_count);
        for (const Run& run : runs) {
            size_t count = 3 * size_t(run.triangles), wanted = *drawn++ ? count : 0;
            uint32_t* to = corners.take(wanted);
            if (!to)
                return false;
            for (size_t i = 0; i < wanted; ++i)
                to[i] = from[i] + first_row;
            from += count;
        }
        return true;
    }
};

// A triangle's three different vertices, whatever their order.
struct Unordered {
    uint32_t key[3];

    explicit Unordered(const uint32_t* t)
        : key{lower(lower(t[0], t[1]), t[2]), upper(upper(t[0], t[1]), t[2]), t[0] ^ t[1] ^ t[2]} {}
    bool operator==(const Unordered& other) const { return !memcmp(key, other.key, sizeof key); }
};

} // namespace

// Decode groups of one mesh, whose chunks lie end to end in `data`, as one patch that has only the
// `drawn` runs. `groups` has each one's number of vertices and of bytes, and `runs` are all of
// theirs. Returns 0 if a chunk may be damaged, 2 if `moved` was filled, and else 1.
//
// The chunks may be anything, and nothing is written beyond an array's count. `row_size` is a
// positive multiple of 4, and each group's runs are consecutive.
KERNEL ptrdiff_t kernel_join_patches(uint32_t* rows, Vec3* moved, size_t row_count, size_t row_size,
                                     uint32_t* corners, size_t corner_count, uint32_t* numbers,
                                     size_t number_count, const uint32_t (*groups)[2],
                                     size_t group_count, const Run* runs, const uint8_t* drawn,
                                     size_t run_count, const uint8_t* data, size_t length,
                                     size_t mesh_vertices, size_t mesh_triangles) {
    assert(row_size > 0 && row_size % 4 == 0);
    size_t most_vertices = 0;
    for (size_t i = 0; i < group_count; ++i)
        most_vertices = upper<size_t>(most_vertices, groups[i][0]);
    return with_memory([&] {
        Joiner joiner = {
            rows,
            moved,
            row_count,
            row_size / 4,
            {corners, corner_count},
            {numbers, number_count},
            mesh_vertices,
            mesh_triangles,
            allocate_unset<uint32_t>(3 * MOST_TRIANGLES),
            allocate<uint32_t>(row_size > WIDEST_STREAM ? most_vertices * WIDEST_STREAM / 4 : 0)};
        Room<const uint8_t> bytes = {data, length};
        for (size_t i = 0, end = 0; i < group_count; ++i) {
            size_t first = end;
            while (end < run_count && runs[end].group == runs[first].group)
                ++end;
            const uint8_t* chunk = bytes.take(groups[i][1]);
            if (!chunk || !joiner.add({chunk, groups[i][1]}, groups[i][0],
                                      {runs + first, end - first}, drawn + first))
                return 0;
        }
        if (!joiner.moved_count)
            return 1;
        joiner.pad_moved();
        return 2;
    });
}

// Make one vertex of the rows that have the same key, and a mesh that Blender takes as it is.
//
// A triangle that is left with fewer than three vertices is not `kept`; `corner_rows` and `corners`
// receive the others. One with the same vertices as an earlier one gets three of its own, after all
// the rest, which are in the order of their rows. Returns the number of `vertex_rows`.
//
// `key_size` is a multiple of 4, and the `triangles` are of rows.
KERNEL ptrdiff_t kernel_weld_cut(uint32_t* vertex_rows, uint32_t* corners, uint32_t* corner_rows,
                                 uint8_t* kept, const uint32_t* triangles, size_t triangle_count,
                                 const uint32_t* keys, size_t row_count, size_t key_size) {
    assert(key_size % 4 == 0 && all_below(triangles, 3 * triangle_count, row_count));
    return with_memory([&] {
        uint32_t *first_rows = allocate<uint32_t>(row_count),
                 *vertices = allocate<uint32_t>(row_count);
        Numbering rows(row_count);
        for (size_t row = 0, words = key_size / 4; row < row_count; ++row) {
            const uint32_t* key = keys + row * words;
            first_rows[row] = rows.find(hash_bytes(key, key_size), row, [&](size_t other) {
                return !memcmp(key, keys + other * words, key_size);
            });
        }

        size_t count = 0;
        for (size_t i = 0; i < triangle_count; ++i) {
            const uint32_t* own = triangles + 3 * i;
            uint32_t a = first_rows[own[0]], b = first_rows[own[1]], c = first_rows[own[2]];
            if ((kept[i] = a != b && b != c && c != a)) {
                vertices[a] = vertices[b] = vertices[c] = 1;
                memcpy(corner_rows + 3 * count++, own, 3 * sizeof *own);
            }
        }
        uint32_t vertex_count = 0;
        for (size_t row = 0; row < row_count; ++row)
            if (vertices[row]) {
                vertex_rows[vertex_count] = row;
                vertices[row] = vertex_count++;
            } else if (first_rows[row] != row)
                vertices[row] = vertices[first_rows[row]];

        Numbering faces(count);
        for (size_t i = 0; i < count; ++i) {
            uint32_t *own = corners + 3 * i, *own_rows = corner_rows + 3 * i;
            for (int k = 0; k < 3; ++k)
                own[k] = vertices[own_rows[k]];
            Unordered face(own);
            auto is_same = [&](size_t other) { return face == Unordered(corners + 3 * other); };
            if (faces.find(hash_bytes(face.key, sizeof face.key), i, is_same) != i)
                for (int k = 0; k < 3; ++k)
                    vertex_rows[own[k] = vertex_count++] = own_rows[k];
        }
        return vertex_count;
    });
}
