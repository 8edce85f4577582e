// Four numbers at a time, in the vector types that Clang and GCC turn into SSE or NEON.
#pragma once

#include "kernel.h"

const int LANES = 4;

using Floats = float __attribute__((vector_size(4 * LANES)));
using Ints = int32_t __attribute__((vector_size(4 * LANES)));

inline Floats all(float value) { return Floats{} + value; }
inline Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }
inline Floats magnitude(Floats x) { return Floats(Ints(x) & INT32_MAX); }

inline Floats root(Floats x) {
    for (int lane = 0; lane < LANES; ++lane)
        x[lane] = sqrtf(x[lane]);
    return x;
}

struct Vectors {
    Floats x, y, z;

    // Gather `vector(lane)` from each lane.
    template <typename Vector> [[gnu::always_inline]] static Vectors of(Vector vector) {
        Vec3 a = vector(0), b = vector(1), c = vector(2), d = vector(3);
        return {Floats{a.x, b.x, c.x, d.x}, Floats{a.y, b.y, c.y, d.y}, Floats{a.z, b.z, c.z, d.z}};
    }

    Vec3 operator[](int lane) const { return {x[lane], y[lane], z[lane]}; }
};

inline Vectors operator+(Vectors a, Vectors b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
inline Vectors operator-(Vectors a, Vectors b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
inline Vectors operator*(Vectors a, Floats s) { return {a.x * s, a.y * s, a.z * s}; }
inline Floats dot(Vectors a, Vectors b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

inline Vectors cross(Vectors a, Vectors b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

inline Vectors choose(Ints condition, Vectors a, Vectors b) {
    return {condition ? a.x : b.x, condition ? a.y : b.y, condition ? a.z : b.z};
}
