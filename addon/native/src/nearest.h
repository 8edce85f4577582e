// The nearest point of a triangle or of a segment.
#pragma once

#include "kernel.h"

// The weights of a, b and c at the point of their triangle that is nearest to the origin.
inline Vec3 nearest_weights(Vec3 a, Vec3 b, Vec3 c) {
    Vec3 normal = cross(b - a, c - a);
    Vec3 inside = {dot(cross(b, c), normal), dot(cross(c, a), normal), dot(cross(a, b), normal)};
    float sum = inside.x + inside.y + inside.z;
    if (sum > 0 && lower(inside.x, lower(inside.y, inside.z)) >= 0)
        return inside * (1 / sum);
    float least = INFINITY, weights[3] = {1, 0, 0};
    const Vec3 corners[] = {a, b, c, a};
    for (int side = 0; side < 3; ++side) {
        Vec3 start = corners[side], along = corners[side + 1] - start;
        float length2 = dot(along, along);
        float t = length2 > 0 ? lower(upper(-dot(start, along) / length2, 0.f), 1.f) : 0;
        Vec3 point = start + along * t;
        if (dot(point, point) < least) {
            least = dot(point, point);
            weights[side] = 1 - t;
            weights[(side + 1) % 3] = t;
            weights[(side + 2) % 3] = 0;
        }
    }
    return {weights[0], weights[1], weights[2]};
}

inline float distance_to_segment(Vec3 point, Vec3 start, Vec3 end) {
    Vec3 along = end - start;
    float share = clamp(dot(point - start, along) / dot(along, along), 0, 1);
    return length(start + along * share - point);
}
