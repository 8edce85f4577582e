// What the kernels share.
//
// Every kernel has this contract, and states the rest of its own above it. Each array has the
// length that native/signatures.py declares, and none that is written overlaps another. Indices are
// in range unless the kernel says that it checks them. The caller owns every buffer, and a kernel
// that needs more takes it from memory.h. Any thread may call any kernel. Assertions are on in the
// build of `make sanitize`.
#pragma once

#include <assert.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL extern "C" MESHOPTIMIZER_API

struct Vec3 {
    float x, y, z;

    // `(&x)[axis]` may only read x, and Clang for Windows then drops the stores of y and z.
    float operator[](int axis) const {
        assert(axis >= 0 && axis < 3);
        float value;
        memcpy(&value, reinterpret_cast<const char*>(this) + axis * sizeof(value), sizeof(value));
        return value;
    }
};

inline Vec3 operator+(Vec3 a, Vec3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
inline Vec3 operator-(Vec3 a, Vec3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
inline Vec3 operator*(Vec3 a, float s) { return {a.x * s, a.y * s, a.z * s}; }
inline bool operator!=(Vec3 a, Vec3 b) { return a.x != b.x || a.y != b.y || a.z != b.z; }
inline float dot(Vec3 a, Vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

inline Vec3 cross(Vec3 a, Vec3 b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

inline float length(Vec3 a) { return sqrtf(dot(a, a)); }

template <typename T> struct Span {
    T* first;
    size_t count;

    T* begin() const { return first; }
    T* end() const { return first + count; }
};

template <typename T> inline T lower(T a, T b) { return a < b ? a : b; }
template <typename T> inline T upper(T a, T b) { return a > b ? a : b; }
inline Vec3 lower(Vec3 a, Vec3 b) { return {lower(a.x, b.x), lower(a.y, b.y), lower(a.z, b.z)}; }
inline Vec3 upper(Vec3 a, Vec3 b) { return {upper(a.x, b.x), upper(a.y, b.y), upper(a.z, b.z)}; }

inline uint32_t next_corner(uint32_t corner) { return corner % 3 == 2 ? corner - 2 : corner + 1; }
inline uint32_t previous_corner(uint32_t corner) {
    return corner % 3 == 0 ? corner + 2 : corner - 1;
}

// For assertions: whether every index is below `limit`.
inline bool all_below(const uint32_t* indices, size_t count, size_t limit) {
    for (uint32_t index : Span<const uint32_t>{indices, count})
        if (index >= limit)
            return false;
    return true;
}

// For assertions: whether every byte is zero.
inline bool all_zero(const void* memory, size_t size) {
    for (uint8_t byte : Span<const uint8_t>{static_cast<const uint8_t*>(memory), size})
        if (byte)
            return false;
    return true;
}

// NaN becomes `low`.
inline float clamp(float value, float low, float high) { return lower(upper(value, low), high); }

// Sets `centre` to that of the positions' bounding box, and returns how far from it the farthest
// is.
template <typename Position> float enclose(Vec3& centre, size_t count, Position position) {
    assert(count > 0);
    Vec3 low = position(0), high = low;
    for (size_t i = 1; i < count; ++i) {
        low = lower(low, position(i));
        high = upper(high, position(i));
    }
    centre = (low + high) * 0.5f;
    float farthest2 = 0;
    for (size_t i = 0; i < count; ++i)
        farthest2 = upper(farthest2, dot(position(i) - centre, position(i) - centre));
    return sqrtf(farthest2);
}

// Visit each stretch of consecutive items that have the same key.
template <typename T, typename Key, typename Visit>
void each_stretch(Span<T> items, Key key, Visit visit) {
    for (T *first = items.begin(), *end = first; first != items.end(); first = end) {
        while (end != items.end() && key(*end) == key(*first))
            ++end;
        visit(Span<T>{first, size_t(end - first)});
    }
}

// Heapsort: in place, and no input makes it slow.
template <typename T, typename Key> void sort(T* items, size_t count, Key key) {
    auto sink = [&](T item, size_t at, size_t end) {
        for (size_t child; (child = 2 * at + 1) < end; at = child) {
            child += child + 1 < end && key(items[child]) < key(items[child + 1]);
            if (!(key(item) < key(items[child])))
                break;
            items[at] = items[child];
        }
        items[at] = item;
    };
    for (size_t i = count / 2; i-- > 0;)
        sink(items[i], i, count);
    for (size_t end = count; end-- > 1;) {
        T last = items[end];
        items[end] = items[0];
        sink(last, 0, end);
    }
}
