// Encode normals as Blender stores the custom normals that follow edits and deformation.
//
// Each smooth fan has a frame: its automatic normal as the pole, and its first edge as the zero of
// azimuth. A custom normal is two 16-bit fractions in that frame. The polar angle is a fraction of
// the mean angle from the pole to the fan's edges, and the azimuth a fraction of the angle that the
// fan spans. A larger angle is measured the other way round, as a negative fraction of the rest of
// the circle. Two zeros mean the automatic normal.
//
// Blender works the frames out again to decode, so they are computed here with its approximations,
// and in its order wherever rounding would show.
#include "lanes.h"
#include "smooth_fans.h"

namespace {

const float PI = 3.14159265358979f, TURN = 2 * PI;
const float PARALLEL = 1 - 1e-4f; // the cosine from which Blender takes two directions to be one
const float NO_LENGTH2 = 1e-35f;  // the squared length up to which it takes a vector to be zero
const float AUTOMATIC = 1e-4f;    // the angle within which a normal is left to Blender

// Blender divides here. Where a fan is folded and its normals cancel, the last bit decides the
// pole.
Vectors unit(Vectors v) {
    Floats length2 = dot(v, v), length = length2 > NO_LENGTH2 ? root(length2) : all(INFINITY);
    return {v.x / length, v.y / length, v.z / length};
}

Vec3 unit(Vec3 v) { return v * (dot(v, v) > NO_LENGTH2 ? 1 / length(v) : 0); }

// Blender's arc cosine, which is a cubic with an error of 5e-5.
Floats rough_acos(Floats x) {
    Floats m = magnitude(x);
    m = m < 1 ? 1 - (1 - m) : all(1);
    Floats angle =
        root(1 - m) * (PI / 2 + m * (-0.213300989f + m * (0.077980478f + m * -0.02164095f)));
    return x < 0 ? PI - angle : angle;
}

// The angle of (x, y), from 0 to a full turn and within 1e-5 (Abramowitz and Stegun, 4.4.47).
Floats angle_of(Floats x, Floats y) {
    Floats across = magnitude(x), up = magnitude(y);
    Floats t = (up > across ? across : up) / ((up > across ? up : across) + 1e-30f), s = t * t;
    Floats angle = t * (0.9998660f +
                        s * (-0.3302995f + s * (0.1801410f + s * (-0.0851330f + s * 0.0208351f))));
    angle = up > across ? PI / 2 - angle : angle;
    angle = x < 0 ? PI - angle : angle;
    return y < 0 ? TURN - angle : angle;
}

// The low 16 bits are the code of `angle`. Not a number becomes 0.
Ints fraction(Floats angle, Floats reference) {
    Floats share = (angle > reference ? angle - TURN : angle) /
                   (angle > reference ? TURN - reference : reference);
    Floats rounded = share * INT16_MAX + (share < 0 ? all(-0.5f) : all(0.5f));
    return __builtin_convertvector(magnitude(rounded) < INT16_MAX + 1 ? rounded : all(0), Ints) &
           0xffff;
}

// One edge's term of Newell's sum.
template <typename V> V newell(V from, V to) {
    V gap = from - to, sum = from + to;
    return {gap.y * sum.z, gap.z * sum.x, gap.x * sum.y};
}

// Newell's method loses precision far from the origin, and this must lose the same as Blender. A
// face without area looks up. `normals` has room for a whole number of lanes.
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
            normals[first + lane] = found[lane];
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
    fans.walk([&](uint32_t corner) { fan[size++] = corner; },
              [&] {
                  uint32_t last = fan[size - 1], leader = last;
                  for (size_t i = size - 1; i-- > 0;)
                      if (differ(leader, fan[i])) {
                          mark(fan[i + 1]);
                          leader = fan[i];
                      }
                  if (differ(leader, last))
                      mark(faces.edges[fan[0]] == faces.edges[faces.previous(last)] ? fan[0]
                                                                                    : last);
                  size = 0;
              });
    return has_marked;
}

// In each lane, a corner of a fan and the edge that leaves it. After a fan's last corner comes the
// edge that arrives there, which is repeated until the fans of all lanes have ended.
struct Spoke {
    uint32_t corners[LANES], faces[LANES], tips[LANES];
    Vectors direction;
    Floats angle; // to the next edge
};

// A fan in each lane.
struct Bundle {
    size_t first_spoke;
    int last_step; // the most corners in a lane
    int32_t sizes[LANES];
    Vectors wanted, pole, x_axis, last_edge;
    Floats opening, span, polar_angle, azimuth;

    Ints size() const { return __builtin_bit_cast(Ints, sizes); }
};

// Encodes fans a batch at a time. Each step is a short loop over the whole batch, which lets the
// processor overlap the square roots and divisions that one fan would wait for in turn.
class Encoder {
  public:
    Encoder(const Faces& faces, const Vec3* positions, const Vec3* face_normals,
            const Vec3* normals, bool are_at_corners, uint32_t* codes)
        : faces(faces), positions(positions), face_normals(face_normals), normals(normals),
          are_at_corners(are_at_corners), codes(codes) {}

    void encode(SmoothFans& fans) {
        if (faces.starts)
            encode(fans, faces);
        else // the same, for the compiler to specialize
            encode(fans, {faces.vertices, faces.edges, faces.corner_count, nullptr, faces.count,
                          nullptr});
    }

  private:
    static constexpr int BATCH = 16; // bundles, whose spokes then fit the fastest cache

    const Faces faces;
    const Vec3 *positions, *face_normals, *normals;
    bool are_at_corners;
    uint32_t* codes;
    Bundle bundles[BATCH];
    int bundle_count = 0;
    Span<Spoke> spokes = {}; // of one bundle after another, and room for more

    Spoke* spokes_of(const Bundle& bundle) const { return spokes.first + bundle.first_spoke; }

    [[gnu::always_inline]] void encode(SmoothFans& fans, const Faces mesh) {
        size_t first = 0,
               at = 0; // the spokes of the bundle's first corners, and of the next corner
        int lane = 0;
        auto add_corner = [&](uint32_t corner) __attribute__((always_inline)) {
            if (at + 1 >= spokes.count)
                make_room();
            Spoke& spoke = spokes.first[at++];
            spoke.corners[lane] = corner;
            spoke.faces[lane] = mesh.of(corner);
            spoke.tips[lane] = mesh.vertices[mesh.next(corner)];
        };
        fans.walk(add_corner, [&]() __attribute__((always_inline)) {
            bundles[bundle_count].sizes[lane] = int32_t(at - first);
            if (++lane == LANES) {
                first = close_bundle(first, mesh);
                lane = 0;
            }
            at = first;
        });
        if (lane) {
            repeat_first_lane(first, lane);
            close_bundle(first, faces);
        }
        encode_batch();
    }

    [[gnu::noinline]] void make_room() {
        size_t room = upper<size_t>(2 * spokes.count, 16 * BATCH);
        Spoke* larger = allocate_unset<Spoke>(room);
        if (spokes.count)
            memcpy(larger, spokes.first, spokes.count * sizeof(Spoke));
        spokes = {larger, room};
    }

    // Fill the lanes that the last bundle has left over.
    void repeat_first_lane(size_t first, int lanes_used) {
        int32_t* sizes = bundles[bundle_count].sizes;
        for (int lane = lanes_used; lane < LANES; ++lane) {
            sizes[lane] = sizes[0];
            for (Spoke& spoke : Span<Spoke>{spokes.first + first, size_t(sizes[0])}) {
                spoke.corners[lane] = spoke.corners[0];
                spoke.faces[lane] = spoke.faces[0];
                spoke.tips[lane] = spoke.tips[0];
            }
        }
    }

    // Add the fans' last edges, and encode the batch if it is full. Returns where the next bundle
    // starts.
    [[gnu::always_inline]] size_t close_bundle(size_t first, const Faces& mesh) {
        Bundle& bundle = bundles[bundle_count++];
        int last_step = 0;
        for (int size : bundle.sizes)
            last_step = upper(last_step, size);
        bundle.first_spoke = first;
        bundle.last_step = last_step;
        Spoke* fan = spokes_of(bundle);
        for (int lane = 0; lane < LANES; ++lane) {
            int step = bundle.sizes[lane];
            uint32_t corner = fan[step - 1].corners[lane], face = fan[step - 1].faces[lane],
                     tip = mesh.vertices[mesh.previous(corner)];
#pragma GCC unroll 1
            for (; step <= last_step; ++step) {
                fan[step].corners[lane] = corner;
                fan[step].faces[lane] = face;
                fan[step].tips[lane] = tip;
            }
        }
        if (bundle_count < BATCH)
            return first + last_step + 1;
        encode_batch();
        return 0;
    }

    [[gnu::noinline]] void encode_batch() {
        Span<Bundle> batch = {bundles, size_t(bundle_count)};
        find_directions(batch);
        find_poles(batch);
        find_axes(batch);
        measure_normals(batch);
        for (const Bundle& bundle : batch) {
            Ints found = fraction(bundle.polar_angle, bundle.opening) |
                         fraction(bundle.azimuth, bundle.span) << 16;
            found &= bundle.polar_angle > AUTOMATIC;
            for (const Spoke& spoke : Span<Spoke>{spokes_of(bundle), size_t(bundle.last_step)})
                for (int lane = 0; lane < LANES; ++lane)
                    codes[spoke.corners[lane]] = uint32_t(found[lane]);
        }
        bundle_count = 0;
    }

    // Find the edges' directions and the angles between them, and each fan's wanted normal.
    void find_directions(Span<Bundle> batch) {
        Spoke* end = spokes.first;
        for (Bundle& bundle : batch) {
            Spoke* fan = spokes_of(bundle);
            auto vertex = [&](int lane) { return faces.vertices[fan->corners[lane]]; };
            Vectors centre = Vectors::of([&](int lane) { return positions[vertex(lane)]; });
            bundle.wanted = are_at_corners
                                ? Vectors{}
                                : Vectors::of([&](int lane) { return normals[vertex(lane)]; });
            for (int step = 0; are_at_corners && step < bundle.last_step; ++step) {
                Vectors normal =
                    Vectors::of([&](int lane) { return normals[fan[step].corners[lane]]; });
                bundle.wanted = bundle.wanted + choose(step < bundle.size(), normal, Vectors{});
            }
            for (end = fan; end <= fan + bundle.last_step; ++end)
                end->direction =
                    Vectors::of([&](int lane) { return positions[end->tips[lane]]; }) - centre;
        }
        for (Spoke* spoke = spokes.first; spoke < end; ++spoke)
            spoke->direction = unit(spoke->direction);
        for (Spoke* spoke = spokes.first; spoke + 1 < end; ++spoke)
            spoke->angle = rough_acos(dot(spoke[0].direction, spoke[1].direction));
    }

    // A pole is the mean of the faces' normals, weighted by their angles.
    void find_poles(Span<Bundle> batch) {
        for (Bundle& bundle : batch) {
            const Spoke* fan = spokes_of(bundle);
            Vectors sum = {}, normal = {};
            for (int step = 0; step < bundle.last_step; ++step) {
                normal = Vectors::of([&](int lane) { return face_normals[fan[step].faces[lane]]; });
                sum = sum + normal * (step < bundle.size() ? fan[step].angle : all(0));
            }
            bundle.pole = choose(bundle.size() == 1, normal, sum);
        }
        for (Bundle& bundle : batch)
            bundle.pole = unit(bundle.pole);
        for (Bundle& bundle : batch) {
            const Spoke* fan = spokes_of(bundle);
            Ints is_open = __builtin_bit_cast(Ints, fan->tips) !=
                           __builtin_bit_cast(Ints, fan[bundle.last_step].tips);
            Ints edge_count = bundle.size() + (is_open & 1);
            Floats sum = {};
            for (int step = 0; step <= bundle.last_step; ++step)
                sum +=
                    step < edge_count ? rough_acos(dot(fan[step].direction, bundle.pole)) : all(0);
            bundle.opening = sum / to_floats(edge_count);
        }
    }

    void find_axes(Span<Bundle> batch) {
        for (Bundle& bundle : batch) {
            auto flattened = [&](Vectors v) { return unit(v - bundle.pole * dot(v, bundle.pole)); };
            bundle.x_axis = flattened(spokes_of(bundle)[0].direction);
            bundle.last_edge = flattened(spokes_of(bundle)[bundle.last_step].direction);
        }
        for (Bundle& bundle : batch) {
            Floats cosine = dot(bundle.x_axis, bundle.last_edge), angle = rough_acos(cosine);
            Ints is_reflex = dot(cross(bundle.pole, bundle.x_axis), bundle.last_edge) < 0;
            bundle.span = cosine < PARALLEL ? (is_reflex ? TURN - angle : angle) : all(TURN);
        }
    }

    static void measure_normals(Span<Bundle> batch) {
        for (Bundle& bundle : batch) {
            Floats x = dot(bundle.wanted, bundle.x_axis),
                   y = dot(bundle.wanted, cross(bundle.pole, bundle.x_axis));
            bundle.polar_angle = angle_of(dot(bundle.wanted, bundle.pole), root(x * x + y * y));
            bundle.azimuth = angle_of(x, y);
        }
    }
};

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
// 0 by at least 3, or are null if all faces are triangles. No face has a vertex twice.
KERNEL ptrdiff_t kernel_encode_normals(uint32_t* codes, uint8_t* sharp_edges, size_t edge_count,
                                       const Vec3* normals, int are_at_corners,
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
        uint32_t* scratch =
            allocate_unset<uint32_t>(upper(upper(count, 2 * edge_count), 3 * (face_count + LANES)));
        SmoothFans fans(faces, codes);
        fans.connect(flat_faces, memchr(sharp_edges, 1, edge_count) ? sharp_edges : nullptr,
                     {scratch, 2 * edge_count});
        if (are_at_corners && mark_sharp_edges(sharp_edges, fans, faces, normals, scratch))
            fans.part_at(sharp_edges);
        Vec3* face_normals = reinterpret_cast<Vec3*>(scratch);
        find_face_normals(face_normals, faces, positions);
        Encoder(faces, positions, face_normals, normals, are_at_corners, codes).encode(fans);
    });
}
