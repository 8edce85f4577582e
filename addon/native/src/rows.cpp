// Row-wise conversions and copies, which numpy does slowly when rows are only a few items wide.
#include "numbering.h"

namespace {

const size_t WORTH_A_TABLE = 1000; // rows

template <typename T, int Width>
void convert(float* out, const char* rows, size_t count, size_t stride, const double* mapping) {
    size_t at[Width];
    double scale[Width], offset[Width];
    for (int c = 0; c < Width; ++c) {
        assert(mapping[c] >= 0 && (count < 2 || !stride || (mapping[c] + 1) * sizeof(T) <= stride));
        at[c] = size_t(mapping[c]) * sizeof(T);
        scale[c] = mapping[Width + c];
        offset[c] = mapping[2 * Width + c];
    }
    if (sizeof(T) == 1 && count > WORTH_A_TABLE) { // colours and normals
        float table[Width][256];
        for (int c = 0; c < Width; ++c)
            for (int byte = 0; byte < 256; ++byte)
                table[c][byte] = float(T(byte) * scale[c] + offset[c]);
        for (size_t i = 0; i < count; ++i)
#pragma GCC unroll 4
            for (int c = 0; c < Width; ++c)
                *out++ = table[c][uint8_t(rows[i * stride + at[c]])];
        return;
    }
    for (size_t i = 0; i < count; ++i)
#pragma GCC unroll 4
        for (int c = 0; c < Width; ++c) {
            T value;
            memcpy(&value, rows + i * stride + at[c], sizeof(T));
            *out++ = float(value * scale[c] + offset[c]);
        }
}

template <typename T>
void convert(float* out, const char* rows, size_t count, size_t stride, const double* mapping,
             size_t width) {
    if (width == 2)
        convert<T, 2>(out, rows, count, stride, mapping);
    else if (width == 3)
        convert<T, 3>(out, rows, count, stride, mapping);
    else
        convert<T, 4>(out, rows, count, stride, mapping);
}

template <size_t Size> struct Constant {
    operator size_t() const { return Size; }
};

// A size that is known when compiling makes each copy a move or two.
template <typename Loop> void with_constant(size_t size, Loop loop) {
    switch (size) {
    case 1: return loop(Constant<1>());
    case 3: return loop(Constant<3>());
    case 4: return loop(Constant<4>());
    case 6: return loop(Constant<6>());
    case 8: return loop(Constant<8>());
    case 12: return loop(Constant<12>());
    case 16: return loop(Constant<16>());
    case 20: return loop(Constant<20>());
    case 24: return loop(Constant<24>());
    default: return loop(size);
    }
}

} // namespace

// out[i][c] = rows[i][column[c]] * scale[c] + offset[c], for 2 to 4 columns. `mapping` is those
// three lists end to end, and `type` the numpy character of the stored type.
KERNEL void kernel_dequantize(float* out, const char* rows, size_t count, size_t stride, int type,
                              const double* mapping, size_t width) {
    assert(width >= 2 && width <= 4 && type && strchr("bBhHif", type));
    switch (type) {
    case 'b': return convert<int8_t>(out, rows, count, stride, mapping, width);
    case 'B': return convert<uint8_t>(out, rows, count, stride, mapping, width);
    case 'h': return convert<int16_t>(out, rows, count, stride, mapping, width);
    case 'H': return convert<uint16_t>(out, rows, count, stride, mapping, width);
    case 'i': return convert<int32_t>(out, rows, count, stride, mapping, width);
    case 'f': return convert<float>(out, rows, count, stride, mapping, width);
    }
}

// Scale each vector to unit length; one too short to have a direction is left as it is.
KERNEL void kernel_normalize(Vec3* vectors, size_t count) {
    for (size_t i = 0; i < count; ++i) {
        float length = sqrtf(dot(vectors[i], vectors[i]));
        vectors[i] = vectors[i] * (length > 0 ? 1 / length : 1);
    }
}

// Copy the rows at `indices`, end to end. There are `row_count` of `size` bytes, `stride` bytes
// apart.
KERNEL void kernel_gather(char* out, const char* rows, [[maybe_unused]] size_t row_count,
                          size_t size, size_t stride, const uint32_t* indices, size_t count) {
    assert(all_below(indices, count, row_count));
    with_constant(size, [=](auto bytes) {
        for (size_t i = 0; i < count; ++i)
            memcpy(out + i * bytes, rows + indices[i] * stride, bytes);
    });
}

// Copy `count` rows of `size` bytes between two tables. Those of `out` do not overlap each other.
KERNEL void kernel_copy_rows(char* out, size_t out_stride, const char* rows, size_t stride,
                             size_t size, size_t count) {
    assert(count < 2 || out_stride >= size);
    with_constant(size, [=](auto bytes) {
        for (size_t i = 0; i < count; ++i)
            memcpy(out + i * out_stride, rows + i * stride, bytes);
    });
}

// Number the distinct rows in order of first appearance, and write each row's number to `kinds`.
// `firsts` receives the first row of each kind, and their count is returned. Rows may have any size
// and alignment.
KERNEL ptrdiff_t kernel_distinct_rows(uint32_t* firsts, uint32_t* kinds, const char* rows,
                                      size_t count, size_t size) {
    assert(count < NONE);
    return with_memory([&] {
        Numbering numbering(count);
        uint32_t found = 0;
        with_constant(size, [&](auto bytes) {
            for (uint32_t i = 0; i < count; ++i) {
                const char* row = rows + i * bytes;
                auto is_same = [&](uint32_t other) {
                    return !memcmp(row, rows + other * bytes, bytes);
                };
                uint32_t first = numbering.find(hash_bytes(row, bytes), i, is_same);
                if (first == i)
                    firsts[found] = i;
                kinds[i] = first == i ? found++ : kinds[first];
            }
        });
        return found;
    });
}

// Return the greatest distance from `centre` to a position; not a number if any position is not.
KERNEL float kernel_farthest_distance(const Vec3* centre, const Vec3* positions, size_t count) {
    float farthest2 = 0, poison = 0;
    for (size_t i = 0; i < count; ++i) {
        float distance2 = dot(positions[i] - *centre, positions[i] - *centre);
        farthest2 = upper(farthest2, distance2);
        poison += distance2 * 0;
    }
    return sqrtf(farthest2) + poison;
}

// Set `centre` to that of a sphere round the positions, and return its radius. There is at least
// one.
KERNEL float kernel_enclose(Vec3* centre, const Vec3* positions, size_t count) {
    assert(count > 0);
    return enclose(*centre, count, [&](size_t i) { return positions[i]; });
}
