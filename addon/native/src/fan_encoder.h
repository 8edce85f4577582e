// Encode each smooth fan's custom normal.
//
// Each smooth fan has a frame: its automatic normal as the pole, and its first edge as the zero of
// azimuth. A custom normal is two 16-bit fractions in that frame. The polar angle is a fraction of
// the mean angle from the pole to the fan's edges, and the azimuth a fraction of the angle that the
// fan spans. A larger angle is measured the other way round, as a negative fraction of the rest of
// the circle. Two zeros mean the automatic normal.
//
// Blender works the frames out again to decode, so they are computed here with its approximations,
// and in its order wherever rounding would show.
#pragma once

#include "lanes.h"
#include "smooth_fans.h"

const float PI = 3.14159265358979f, TURN = 2 * PI;
const float PARALLEL = 1 - 1e-4f; // the cosine from which Blender takes two directions to be one
const float NO_LENGTH2 = 1e-35f;  // the squared length up to which it takes a vector to be zero
const float AUTOMATIC = 1e-4f;    // the angle within which a normal is left to Blender

// Divide as Blender does: where a fan is folded and its normals cancel, the last bit decides.
inline Vectors unit(Vectors v) {
    Floats length2 = dot(v, v), length = length2 > NO_LENGTH2 ? root(length2) : all(INFINITY);
    return {v.x / length, v.y / length, v.z / length};
}

inline Vec3 unit(Vec3 v) { return v * (dot(v, v) > NO_LENGTH2 ? 1 / length(v) : 0); }

// Blender's arc cosine, which is a cubic with an error of 5e-5.
inline Floats rough_acos(Floats x) {
    Floats m = magnitude(x);
    m = m < 1 ? 1 - (1 - m) : all(1);
    Floats angle =
        root(1 - m) * (PI / 2 + m * (-0.213300989f + m * (0.077980478f + m * -0.02164095f)));
    return x < 0 ? PI - angle : angle;
}

// The angle of (x, y), from 0 to a full turn and within 1e-5 (Abramowitz and Stegun, 4.4.47).
inline Floats angle_of(Floats x, Floats y) {
    Floats across = magnitude(x), up = magnitude(y);
    Floats t = (up > across ? across : up) / ((up > across ? up : across) + 1e-30f), s = t * t;
    Floats angle = t * (0.9998660f +
                        s * (-0.3302995f + s * (0.1801410f + s * (-0.0851330f + s * 0.0208351f))));
    angle = up > across ? PI / 2 - angle : angle;
    angle = x < 0 ? PI - angle : angle;
    return y < 0 ? TURN - angle : angle;
}

// The low 16 bits are the code of `angle`. Not a number becomes 0.
inline Ints fraction(Floats angle, Floats reference) {
    Floats share = (angle > reference ? angle - TURN : angle) /
                   (angle > reference ? TURN - reference : reference);
    Floats rounded = share * INT16_MAX + (share < 0 ? all(-0.5f) : all(0.5f));
    return __builtin_convertvector(magnitude(rounded) < INT16_MAX + 1 ? rounded : all(0), Ints) &
           0xffff;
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
class FanEncoder {
  public:
    FanEncoder(const Faces& faces, const Vec3* positions, const Vec3* face_normals,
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
