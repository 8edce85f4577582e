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

bool are_close(const char* one, const char* other, size_t size, float tolerance) {
    bool close = true;
    for (size_t at = 0; at < size; at += sizeof(float)) {
        float a, b;
        memcpy(&a, one + at, sizeof(a));
        memcpy(&b, other + at, sizeof(b));
        close &= a == b || fabsf(a - b) <= tolerance;
    }
    return close;
}

} // namespace

// Mark each corner whose row differs from that of its vertex's leader, which is a corner too. Other
// marks stay. Floats may differ by the tolerance, and other bytes not at all.
KERNEL void kernel_mark_seams(bool* is_apart, const char* rows, size_t count, size_t size,
                              const uint32_t* corners, const uint32_t* leaders,
                              [[maybe_unused]] size_t vertex_count, int are_floats,
                              float tolerance) {
    assert(all_below(corners, count, vertex_count) && all_below(leaders, vertex_count, count));
    assert(!are_floats || size % sizeof(float) == 0);
    for (size_t i = 0; i < count; ++i) {
        const char *row = rows + i * size, *leader = rows + leaders[corners[i]] * size;
        if (are_floats ? !are_close(row, leader, size, tolerance) : memcmp(row, leader, size))
            is_apart[i] = true;
    }
}

// Round `row * scale + offset` to whole numbers, and return how many that moves by more than the
// tolerance. `mapping` is each column's scale and then each one's offset. `bounds` receives the
// least result in each column and then the greatest.
KERNEL size_t kernel_round_to_grid(float* whole, float* bounds, const float* rows, size_t count,
                                   size_t width, const double* mapping, float tolerance) {
    size_t strays = 0;
    for (size_t column = 0; column < width; ++column) {
        const double scale = mapping[column], offset = mapping[width + column];
        float low = INFINITY, high = -INFINITY;
        for (size_t i = column; i < count * width; i += width) {
            float steps = float(rows[i] * scale + offset), rounded = rintf(steps);
            strays += !(fabsf(steps - rounded) <= tolerance);
            low = lower(rounded, low);
            high = upper(rounded, high);
            whole[i] = rounded;
        }
        bounds[column] = low;
        bounds[width + column] = high;
    }
    return strays;
}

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
