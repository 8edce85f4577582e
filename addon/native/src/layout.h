// The records that Python shares with the kernels. Each is described here by the compiler, under
// the names of its numpy dtype, and native/binding.py refuses an array whose dtype differs.
#pragma once

#include "kernel.h"

struct LayoutEntry {
    const char* name;
    size_t offset, size;
    char kind; // 'i' for integers, 'f' for floats, and 'V' for records, as in numpy
};

template <typename T> constexpr char KIND = __is_class(T) ? 'V' : 'i';
template <> inline constexpr char KIND<float> = 'f';
template <> inline constexpr char KIND<double> = 'f';
template <> inline constexpr char KIND<Vec3> = 'f';
template <typename T, size_t Count> constexpr char KIND<T[Count]> = KIND<T>;

// Export `layout_of_<name>`, which returns the MEMBERs and then a nameless entry with the whole
// size.
#define LAYOUT(name, Type, ...)                                                                    \
    KERNEL const LayoutEntry* layout_of_##name() {                                                 \
        using Described = Type;                                                                    \
        static const LayoutEntry entries[] = {__VA_ARGS__, {nullptr, 0, sizeof(Type), 'V'}};       \
        return entries;                                                                            \
    }

#define MEMBER(member) MEMBER_AS(#member, member)
#define MEMBER_AS(name, member)                                                                    \
    LayoutEntry {                                                                                  \
        name, offsetof(Described, member), sizeof(Described::member),                              \
            KIND<decltype(Described::member)>                                                      \
    }
