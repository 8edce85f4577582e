// What is seen at a corner besides its position, and how different two such looks are.
#pragma once

#include "kernel.h"
#include "weights.h"

const int UV_MAPS = 2;

struct Look {
    Vec3 normal;    // zero where the shading follows the faces
    float color[4]; // linear
    float uv[UV_MAPS][2];
    float textured; // how much of a slip of the UVs would show, from 0 to 1
};

inline Look blend(const Look& a, const Look& b, const Look& c, Vec3 weights) {
    struct Floats {
        float all[sizeof(Look) / sizeof(float)];
    };
    auto out = __builtin_bit_cast(Floats, a), q = __builtin_bit_cast(Floats, b),
         r = __builtin_bit_cast(Floats, c);
    for (size_t i = 0; i < sizeof(Look) / sizeof(float); ++i)
        out.all[i] = out.all[i] * weights.x + q.all[i] * weights.y + r.all[i] * weights.z;
    return __builtin_bit_cast(Look, out);
}

// Squared differences in brightness, where 1 is plain to see.

inline float color_difference(const Look& a, const Look& b) {
    float terms[4]; // about the squared difference of the roots, as on a display
    for (int c = 0; c < 4; ++c) {
        float gap = a.color[c] - b.color[c];
        terms[c] = gap * gap / (2 * fabsf(a.color[c] + b.color[c]) + 0.01f);
    }
    return COLOR_WEIGHT * ((terms[0] + terms[2]) + (terms[1] + terms[3]));
}

// False if no two of them can differ in colour by STEEP.
inline bool may_be_steep(Span<const Look> looks) {
    Look low = *looks.first, high = low;
    for (const Look& look : looks)
        for (int c = 0; c < 4; ++c) {
            low.color[c] = lower(low.color[c], look.color[c]);
            high.color[c] = upper(high.color[c], look.color[c]);
        }
    float least = lower(lower(low.color[0], low.color[1]), lower(low.color[2], low.color[3]));
    return least < 0 || color_difference(low, high) >= STEEP;
}

// `b`'s normal need not have unit length.
inline float shading_difference(const Look& a, const Look& b) {
    float length2 = dot(b.normal, b.normal);
    Vec3 turn = a.normal - b.normal * (length2 > 0 ? 1 / sqrtf(length2) : 0);
    return lower(1.f, NORMAL_WEIGHT * dot(turn, turn) + color_difference(a, b));
}

inline float uv_distance2(const Look& a, const Look& b, int map) {
    float u = a.uv[map][0] - b.uv[map][0], v = a.uv[map][1] - b.uv[map][1];
    return u * u + v * v;
}

inline bool same_uvs(const Look& a, const Look& b) {
    return uv_distance2(a, b, 0) + uv_distance2(a, b, 1) == 0;
}

inline float uv_area(const Look& a, const Look& b, const Look& c, int map) {
    const float *p = a.uv[map], *q = b.uv[map], *r = c.uv[map];
    return fabsf((q[0] - p[0]) * (r[1] - p[1]) - (q[1] - p[1]) * (r[0] - p[0])) / 2;
}
