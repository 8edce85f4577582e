// How far a simplified surface lies from the vertices that it dropped.
//
// The simplifier's own figure is an area-weighted mean distance to planes, which stays small while
// a pole or a cable shrinks to nothing. This one is measured.
#include "kernel.h"

namespace {

const size_t FAN_OUT = 16;

struct Box {
    Vec3 low, high;

    float distance2(Vec3 p) const {
        Vec3 gap = upper(upper(low - p, p - high), Vec3{});
        return dot(gap, gap);
    }
};

float segment_distance2(Vec3 p, Vec3 along) {
    float length2 = dot(along, along);
    float t = length2 > 0 ? lower(upper(dot(p, along) / length2, 0.f), 1.f) : 0;
    Vec3 gap = p - along * t;
    return dot(gap, gap);
}

float triangle_distance2(Vec3 p, Vec3 a, Vec3 b, Vec3 c) {
    Vec3 ab = b - a, bc = c - b, ca = a - c, normal = cross(ab, bc);
    float area2 = dot(normal, normal);
    if (area2 > 0 && dot(cross(ab, p - a), normal) >= 0 && dot(cross(bc, p - b), normal) >= 0 &&
        dot(cross(ca, p - c), normal) >= 0) {
        float height = dot(p - a, normal);
        return height / area2 * height;
    }
    return lower(segment_distance2(p - a, ab),
                 lower(segment_distance2(p - b, bc), segment_distance2(p - c, ca)));
}

// Triangles that are neighbours in the list are neighbours in space, so boxes round runs of them
// cull well, and the run that answered one query is the best first guess for the next.
struct Surface {
    const uint32_t* corners;
    const Vec3* positions;
    size_t count, run_count;
    const Box *boxes, *run_boxes;
    size_t last_run;

    // The squared distance to the nearest triangle within `reach2`, else `reach2`.
    // The search stops at the first that is nearer than `enough2`.
    float nearest2(Vec3 p, float enough2, float reach2) {
        for (size_t step = 0; step < run_count; ++step) {
            // Outwards from the last run: +0, -1, +1, -2, ...
            size_t run = last_run + (step & 1 ? run_count - (step + 1) / 2 : step / 2);
            run -= run >= run_count ? run_count : 0;
            if (run_boxes[run].distance2(p) >= reach2)
                continue;
            for (size_t i = run * FAN_OUT; i < lower(count, (run + 1) * FAN_OUT); ++i) {
                if (boxes[i].distance2(p) >= reach2)
                    continue;
                const uint32_t* t = corners + 3 * i;
                float found2 = triangle_distance2(p, positions[t[0]], positions[t[1]], positions[t[2]]);
                reach2 = lower(found2, reach2);
                if (reach2 < enough2) {
                    last_run = run;
                    return reach2;
                }
            }
        }
        return reach2;
    }
};

} // namespace

// The greatest distance from any of `positions` to the triangles, or `floor` if that is greater.
// Scratch: `boxes` holds two boxes (48 bytes) a triangle, and `kept` a zeroed byte a position.
KERNEL float kernel_deviation(const uint32_t* corners, size_t count, const Vec3* positions,
                              size_t position_count, float floor, Box* boxes, uint8_t* kept) {
    Box* run_boxes = boxes + count;
    for (size_t i = 0; i < count; ++i) {
        const uint32_t* t = corners + 3 * i;
        Vec3 a = positions[t[0]], b = positions[t[1]], c = positions[t[2]];
        kept[t[0]] = kept[t[1]] = kept[t[2]] = 1;
        Box box = boxes[i] = {lower(a, lower(b, c)), upper(a, upper(b, c))};
        Box& run = run_boxes[i / FAN_OUT];
        run = i % FAN_OUT ? Box{lower(run.low, box.low), upper(run.high, box.high)} : box;
    }
    Surface surface = {corners, positions, count, (count + FAN_OUT - 1) / FAN_OUT, boxes, run_boxes, 0};
    float worst2 = floor * floor;
    for (size_t v = 0; v < position_count; ++v)
        if (!kept[v] && surface.nearest2(positions[v], worst2, worst2) >= worst2)
            worst2 = upper(worst2, surface.nearest2(positions[v], worst2, INFINITY));
    return sqrtf(worst2);
}
