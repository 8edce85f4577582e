// What packing a glTF file needs besides meshoptimizer's encoders.
#include "memory.h"

#include <meshoptimizer.h>

namespace {

// The direction that a viewer gets from an octahedral code, whose decoded components reach `full`.
Vec3 decoded(float x, float y, float one, float full) {
    float z = one - fabsf(x) - fabsf(y), fold = lower(z, 0.f);
    Vec3 v = {x - copysignf(fold, x), y - copysignf(fold, y), z};
    v = v * (full / length(v));
    auto whole = [](float part) { return float(int(part + copysignf(0.5f, part))); };
    v = {whole(v.x), whole(v.y), whole(v.z)};
    return v * (1 / length(v));
}

} // namespace

// Write the triangles of `count` corners in an order that suits a vertex cache and encodes small.
KERNEL ptrdiff_t kernel_strip_order(uint32_t* out, const uint32_t* corners, size_t count,
                                    size_t vertex_count) {
    assert(count % 3 == 0 && all_below(corners, count, vertex_count));
    return with_memory(
        [&] { meshopt_optimizeVertexCacheStrip(out, corners, count, vertex_count); });
}

// Write, of the four codes round each unit normal, the one that decodes nearest to it. Rounding
// alone would not find again the code that a normal was decoded from. `errors` are squared
// distances. The normals are finite, and `bits` is from 2 to 16.
KERNEL void kernel_octahedral(int* codes, float* errors, const Vec3* normals, size_t count,
                              int bits) {
    assert(bits >= 2 && bits <= 16);
    const float one = float((1 << (bits - 1)) - 1), full = bits > 8 ? 32767 : 127;
    for (size_t i = 0; i < count; ++i) {
        assert(isfinite(normals[i].x) && isfinite(normals[i].y) && isfinite(normals[i].z));
        Vec3 n = normals[i], p = n * (one / upper(fabsf(n.x) + fabsf(n.y) + fabsf(n.z), 1e-30f));
        float u = p.z >= 0 ? p.x : (one - fabsf(p.y)) * (p.x >= 0 ? 1 : -1);
        float v = p.z >= 0 ? p.y : (one - fabsf(p.x)) * (p.y >= 0 ? 1 : -1);
        int left = int(u + one) - int(one), bottom = int(v + one) - int(one);
        codes[2 * i] = codes[2 * i + 1] = 0;
        errors[i] = INFINITY;
        for (int corner = 0; corner < 4; ++corner) {
            float x = lower(float(left + corner % 2), one),
                  y = lower(float(bottom + corner / 2), one);
            Vec3 miss = decoded(x, y, one, full) - n;
            if (dot(miss, miss) < errors[i]) {
                errors[i] = dot(miss, miss);
                codes[2 * i] = int(x);
                codes[2 * i + 1] = int(y);
            }
        }
    }
}
