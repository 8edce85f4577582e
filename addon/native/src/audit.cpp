// Check the chunks of many groups, of any meshes, in one call. The records are those of
// native/cache_kernels.py.
#include "chunk.h"
#include "layout.h"
#include "memory.h"

KERNEL void kernel_dequantize(float*, const char*, size_t, size_t, int, const double*, size_t);
KERNEL float kernel_farthest_distance(const Vec3*, const Vec3*, size_t);

namespace {

struct Layout {
    double mapping[9];    // of the position, as for kernel_dequantize
    uint64_t float_words; // a bit for each word of a row that must be finite
    uint32_t row_size, position_type;
};

struct Mesh {
    uint64_t first_mark, triangles, vertices;
    uint32_t layout, marks_vertices;
};

struct Group {
    uint32_t mesh, size, vertices, triangles, originals;
    Vec3 centre;
    float radius;
};

// Checks one group after another in the same memory.
class Auditor {
  public:
    Auditor(size_t most_vertices, size_t most_triangles, size_t widest)
        : rows(allocate<uint32_t>(most_vertices * widest / 4)),
          corners(allocate<uint32_t>(3 * most_triangles)), codes(allocate<int32_t>(most_triangles)),
          positions(allocate<Vec3>(most_vertices)), moved(allocate<Vec3>(most_vertices)) {}

    bool is_sound(Chunk chunk, const Group& group, const Mesh& mesh, const Layout& layout,
                  uint8_t* marks) {
        words = lower<size_t>(layout.row_size, WIDEST_STREAM) / 4;
        return decode(chunk, group, layout) && is_in_sphere(group) &&
               has_known_vertices(rows, words, group.vertices, corners, group.originals,
                                  mesh.vertices) &&
               mark_triangles(group, mesh, marks) &&
               (!mesh.marks_vertices ||
                (mark_vertices(group, mesh, marks + mesh.triangles) && is_finite(group, layout)));
    }

  private:
    uint32_t *rows, *corners;
    int32_t* codes;
    Vec3 *positions, *moved;
    size_t words = 0; // in each of `rows`, which have only a vertex table's first stream

    uint32_t vertex(size_t row) const { return vertex_number(rows[row * words], row); }

    bool decode(Chunk& chunk, const Group& group, const Layout& layout) {
        Chunk from_start = chunk;
        for (size_t at = 0; at < layout.row_size; at += WIDEST_STREAM)
            if (!chunk.read_attributes(rows, group.vertices,
                                       lower(layout.row_size - at, WIDEST_STREAM)))
                return false;
        if (layout.row_size > WIDEST_STREAM)
            from_start.read_attributes(rows, group.vertices, WIDEST_STREAM);
        kernel_dequantize(&positions->x, reinterpret_cast<char*>(rows + 1), group.vertices,
                          4 * words, layout.position_type, layout.mapping, 3);
        return chunk.read_triangles(corners, group.triangles, group.vertices) &&
               (!group.originals || chunk.read_attributes(codes, group.originals, sizeof *codes)) &&
               (chunk.is_finished() || move_positions(chunk, group)) && chunk.is_finished();
    }

    bool move_positions(Chunk& chunk, const Group& group) {
        if (!chunk.read_attributes(moved, group.vertices, sizeof *moved))
            return false;
        float *to = &positions->x, *from = &moved->x;
        for (size_t i = 0; i < 3 * size_t(group.vertices); ++i)
            to[i] = isnan(from[i]) ? to[i] : from[i];
        return true;
    }

    bool is_in_sphere(const Group& group) const {
        float farthest = kernel_farthest_distance(&group.centre, positions, group.vertices);
        return farthest <= double(group.radius) * 1.0001 + 1e-18;
    }

    // Other threads mark the same array, but only ever with the same value.
    static bool mark(uint8_t* marks, uint32_t number, uint64_t count) {
        if (!is_below(number, count))
            return false;
        __atomic_store_n(marks + number, 1, __ATOMIC_RELAXED);
        return true;
    }

    bool mark_triangles(const Group& group, const Mesh& mesh, uint8_t* marks) const {
        for (size_t i = 0, count = group.originals, all = mesh.triangles; i < count; ++i)
            if (!mark(marks, triangle_number(codes[i], i), all))
                return false;
        return true;
    }

    // Its points, or else the corners of its original triangles, which must each have three.
    bool mark_vertices(const Group& group, const Mesh& mesh, uint8_t* marks) const {
        bool sound = true;
        for (size_t row = 0; !group.triangles && row < group.vertices; ++row)
            sound &= mark(marks, vertex(row), mesh.vertices);
        for (size_t i = 0; i < 3 * size_t(group.originals); ++i) {
            uint32_t own = vertex(corners[i]), next = vertex(corners[i % 3 == 2 ? i - 2 : i + 1]);
            sound &= own != next && mark(marks, own, mesh.vertices);
        }
        return sound;
    }

    bool is_finite(const Group& group, const Layout& layout) const {
        const uint32_t exponent = 0x7f800000;
        bool finite = true;
        for (size_t word = 0; word < words; ++word)
            for (size_t row = 0; layout.float_words >> word & 1 && row < group.vertices; ++row)
                finite &= (rows[row * words + word] & exponent) != exponent;
        return finite;
    }
};

} // namespace

LAYOUT(RowLayout, Layout, MEMBER(mapping), MEMBER(float_words), MEMBER(row_size),
       MEMBER(position_type))

LAYOUT(AuditedMesh, Mesh, MEMBER(first_mark), MEMBER(triangles), MEMBER(vertices), MEMBER(layout),
       MEMBER(marks_vertices))

LAYOUT(AuditedGroup, Group, MEMBER(mesh), MEMBER(size), MEMBER(vertices), MEMBER(triangles),
       MEMBER(originals), MEMBER(centre), MEMBER(radius))

// Return how many groups are sound before the first that may not be. Their chunks lie end to end in
// `data`. Each mesh has a mark for each triangle of its source, and then perhaps one for each
// vertex. Those that the groups have are set.
//
// The chunks and the groups may be anything. A layout's `row_size` is a multiple of 4, and its
// position lies within a row's first stream.
KERNEL ptrdiff_t kernel_audit(const Group* groups, size_t count, const Mesh* meshes,
                              size_t mesh_count, const Layout* layouts, size_t layout_count,
                              const uint8_t* data, size_t length, uint8_t* marks,
                              size_t mark_count) {
    size_t most_vertices = 0, most_triangles = 0, widest = 0, total = 0;
    for (const Group& group : Span<const Group>{groups, count}) {
        if (group.mesh >= mesh_count || meshes[group.mesh].layout >= layout_count)
            return 0;
        const Mesh& mesh = meshes[group.mesh];
        const Layout& layout = layouts[mesh.layout];
        uint64_t end = mesh.first_mark + mesh.triangles + (mesh.marks_vertices ? mesh.vertices : 0);
        total += group.size;
        if (total > length || end > mark_count || group.originals > group.triangles ||
            !layout.position_type)
            return 0;
        assert(layout.row_size % 4 == 0 && layout.row_size > sizeof(uint32_t));
        most_vertices = upper<size_t>(most_vertices, group.vertices);
        most_triangles = upper<size_t>(most_triangles, group.triangles);
        widest = upper<size_t>(widest, layout.row_size);
    }
    return with_memory([&] {
        Auditor auditor(most_vertices, most_triangles, lower(widest, WIDEST_STREAM));
        for (size_t i = 0; i < count; data += groups[i++].size) {
            const Mesh& mesh = meshes[groups[i].mesh];
            Chunk chunk(data, groups[i].size);
            if (!auditor.is_sound(chunk, groups[i], mesh, layouts[mesh.layout],
                                  marks + mesh.first_mark))
                return i;
        }
        return count;
    });
}
