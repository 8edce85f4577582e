// Encode normals as Blender stores the custom normals that follow edits and deformation.
#include "fan_encoder.h"

namespace {

// One edge's term of Newell's sum.
template <typename V> V newell(V from, V to) {
    V gap = from - to, sum = from + to;
    return {gap.y * sum.z, gap.z * sum.x, gap.x * sum.y};
}

// Newell's method loses precision far from the origin, and this must lose the same as Blender. A
// face without area looks up.
void find_face_normals(Vec3* normals, const Faces& faces, const Vec3* positions) {
    for (size_t first = 0; first < faces.count; first += LANES) {
        auto face = [&](int lane) { return lower(first + lane, faces.count - 1); };
        Vectors sums;
        if (faces.starts) {
            sums = Vectors::of([&](int lane) {
                Vec3 sum = {};
                for (uint32_t corner = faces.start(face(lane)); corner < faces.end(face(lane));
                     ++corner)
                    sum = sum + newell(positions[faces.vertices[faces.previous(corner)]],
                                       positions[faces.vertices[corner]]);
                return sum;
            });
        } else {
            auto at = [&](int side) {
                return Vectors::of(
                    [&](int lane) { return positions[faces.vertices[3 * face(lane) + side]]; });
            };
            Vectors a = at(0), b = at(1), c = at(2);
            sums = newell(c, a) + newell(a, b) + newell(b, c);
        }
        Floats length2 = dot(sums, sums);
        Vectors found =
            choose(length2 > NO_LENGTH2, sums * (1 / root(length2)), {all(0), all(0), all(1)});
        for (int lane = 0; lane < LANES; ++lane)
            normals[face(lane)] = found[lane];
    }
}

// Mark the edges at which a fan's normals change, since it can hold only one. They are the edges
// that Blender marks, so that a mesh is the same whichever of us encodes it. Returns whether there
// are any.
bool mark_sharp_edges(uint8_t* sharp_edges, SmoothFans& fans, const Faces& faces,
                      const Vec3* normals, uint32_t* fan) {
    auto differ = [&](uint32_t a, uint32_t b) {
        return normals[a] != normals[b] && dot(unit(normals[a]), unit(normals[b])) < PARALLEL;
    };
    size_t size = 0;
    bool has_marked = false;
    auto mark = [&](uint32_t corner) { sharp_edges[faces.edges[corner]] = has_marked = true; };
    auto mark_fan = [&] {
        uint32_t last = fan[size - 1], leader = last;
        for (size_t i = size - 1; i-- > 0;)
            if (differ(leader, fan[i])) {
                mark(fan[i + 1]);
                leader = fan[i];
            }
        bool is_closed = faces.edges[fan[0]] == faces.edges[faces.previous(last)];
        if (differ(leader, last))
            mark(is_closed ? fan[0] : last);
        size = 0;
    };
    fans.walk([&](uint32_t corner) { fan[size++] = corner; }, mark_fan);
    return has_marked;
}

const uint32_t* faces_of_corners(const Faces& faces) {
    uint32_t* found = allocate_unset<uint32_t>(faces.corner_count);
    for (uint32_t face = 0; face < faces.count; ++face) {
        assert(faces.start(face) + 3 <= faces.end(face));
        for (uint32_t corner = faces.start(face); corner < faces.end(face); ++corner)
            found[corner] = face;
    }
    return found;
}

} // namespace

// Write each corner's two 16-bit `codes`.
//
// `normals` has one for each corner if `are_at_corners`, and else one for each vertex. They may
// have any length, and zero asks for the automatic normal. `sharp_edges` is a mask, which gains the
// edges across which the normals differ. `flat_faces` is a mask or null. `face_starts` ascend from
// 0 by at least 3, or are null if all faces are triangles. No face has a vertex twice. `scratch`
// has an entry for each corner.
KERNEL ptrdiff_t kernel_encode_normals(uint32_t* codes, uint32_t* scratch, uint8_t* sharp_edges,
                                       size_t edge_count, const Vec3* normals, int are_at_corners,
                                       const Vec3* positions, [[maybe_unused]] size_t vertex_count,
                                       const uint32_t* corners, const uint32_t* corner_edges,
                                       size_t count, const uint32_t* face_starts,
                                       const uint8_t* flat_faces, size_t face_count) {
    assert(count <= INT32_MAX &&
           (face_starts ? face_count && !face_starts[0] : count == 3 * face_count));
    assert(all_below(corners, count, vertex_count) && all_below(corner_edges, count, edge_count));
    return with_memory([&] {
        Faces faces = {corners, corner_edges, count, face_starts, face_count, nullptr};
        faces.of_corners = face_starts ? faces_of_corners(faces) : nullptr;
        // Fresh memory is slow to touch, so the steps take turns with `scratch`, and the fans use
        // `codes`.
        uint32_t* pairs = edge_count <= count ? scratch : allocate_unset<uint32_t>(edge_count);
        SmoothFans fans(faces, codes);
        fans.connect(flat_faces, memchr(sharp_edges, 1, edge_count) ? sharp_edges : nullptr,
                     {pairs, edge_count});
        if (are_at_corners && mark_sharp_edges(sharp_edges, fans, faces, normals, scratch))
            fans.part_at(sharp_edges);
        Vec3* face_normals = reinterpret_cast<Vec3*>(scratch);
        find_face_normals(face_normals, faces, positions);
        FanEncoder(faces, positions, face_normals, normals, are_at_corners, codes).encode(fans);
    });
}
