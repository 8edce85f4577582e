// Row-wise conversions and copies, which numpy does slowly when rows are only a few items wide.
#include "kernel.h"

namespace {

struct Column {
    double source, scale, offset;
};

template <typename T, int Width>
void convert(float* out, const char* rows, size_t count, size_t stride, const Column* columns) {
    size_t at[Width];
    double scale[Width], offset[Width];
    for (int c = 0; c < Width; ++c) {
        at[c] = size_t(columns[c].source) * sizeof(T);
        scale[c] = columns[c].scale;
        offset[c] = columns[c].offset;
    }
    for (size_t i = 0; i < count; ++i, rows += stride)
#pragma unroll
        for (int c = 0; c < Width; ++c) {
            T value;
            memcpy(&value, rows + at[c], sizeof(T));
            *out++ = float(value * scale[c] + offset[c]);
        }
}

template <typename T>
void convert(float* out, const char* rows, size_t count, size_t stride, const Column* columns,
             size_t width) {
    if (width == 2)
        convert<T, 2>(out, rows, count, stride, columns);
    else if (width == 3)
        convert<T, 3>(out, rows, count, stride, columns);
    else
        convert<T, 4>(out, rows, count, stride, columns);
}

template <size_t Size>
void gather(char* out, const char* rows, size_t stride, const uint32_t* indices, size_t count) {
    for (size_t i = 0; i < count; ++i)
        memcpy(out + i * Size, rows + indices[i] * stride, Size);
}

} // namespace

// out[i][c] = rows[i][columns[c].source] * scale + offset, for 2 to 4 columns.
// `type` is the numpy character of the stored type.
KERNEL void kernel_dequantize(float* out, const char* rows, size_t count, size_t stride, int type,
                              const Column* columns, size_t width) {
    switch (type) {
    case 'b': return convert<int8_t>(out, rows, count, stride, columns, width);
    case 'B': return convert<uint8_t>(out, rows, count, stride, columns, width);
    case 'h': return convert<int16_t>(out, rows, count, stride, columns, width);
    case 'H': return convert<uint16_t>(out, rows, count, stride, columns, width);
    case 'f': return convert<float>(out, rows, count, stride, columns, width);
    }
}

// Scale each vector to unit length; one too short to have a direction is left as it is.
KERNEL void kernel_normalize(Vec3* vectors, size_t count) {
    for (size_t i = 0; i < count; ++i) {
        float length = sqrtf(dot(vectors[i], vectors[i]));
        vectors[i] = vectors[i] * (length > 0 ? 1 / length : 1);
    }
}

KERNEL void kernel_gather(char* out, const char* rows, size_t size, size_t stride,
                          const uint32_t* indices, size_t count) {
    switch (size) {
    case 4: return gather<4>(out, rows, stride, indices, count);
    case 8: return gather<8>(out, rows, stride, indices, count);
    case 12: return gather<12>(out, rows, stride, indices, count);
    }
    for (size_t i = 0; i < count; ++i)
        memcpy(out + i * size, rows + indices[i] * stride, size);
}
