// A mesh whose levels are being built: how to read its rows, and where it stands among those that
// it meets. lod/parts.py writes these records.
#pragma once

#include "layout.h"
#include "look.h"
#include "memory.h"

// Value `c` is `stored[columns[c]] * scale[c] + shift[c]`, where `stored` starts at `offset` in a
// row.
struct Field {
    int32_t type;          // a letter, as in Python's struct
    int32_t offset, width; // an absent field has width 0
    int32_t columns[4], unused;
    double scale[4], shift[4];

    // Writes the values of each row to `out`, a `step` of floats apart.
    void read(const char* rows, size_t row_step, size_t count, float* out, size_t step) const {
        assert(width >= 0 && width <= 4 && (!width || strchr("bBhHiIf", type)));
        switch (type) {
        case 'b': return read_as<int8_t>(rows, row_step, count, out, step);
        case 'B': return read_as<uint8_t>(rows, row_step, count, out, step);
        case 'h': return read_as<int16_t>(rows, row_step, count, out, step);
        case 'H': return read_as<uint16_t>(rows, row_step, count, out, step);
        case 'i': return read_as<int32_t>(rows, row_step, count, out, step);
        case 'I': return read_as<uint32_t>(rows, row_step, count, out, step);
        case 'f': return read_as<float>(rows, row_step, count, out, step);
        }
    }

  private:
    template <typename T>
    void read_as(const char* rows, size_t row_step, size_t count, float* out, size_t step) const {
        for (int c = 0; c < width; ++c) {
            const char* first = rows + offset + columns[c] * sizeof(T);
            for (size_t i = 0; i < count; ++i) {
                T value;
                memcpy(&value, first + i * row_step, sizeof(T));
                out[i * step + c] = float(value * scale[c] + shift[c]);
            }
        }
    }
};

struct Matrix {
    double rows[3][4];

    Vec3 operator()(Vec3 p) const {
        auto row = [&](const double* r) {
            return float(r[0] * p.x + r[1] * p.y + r[2] * p.z + r[3]);
        };
        return {row(rows[0]), row(rows[1]), row(rows[2])};
    }
};

template <> inline constexpr char KIND<Matrix> = 'f';

struct Part {
    Field position, normal, color, uv[UV_MAPS], material, flat;
    uint32_t row_size, position_size, has_srgb_colors;
    float scale;            // of `to_shared`
    uint8_t untextured[32]; // a bit for each of the first slots: whether its material reads no UVs
    Matrix to_shared, from_shared;

    // Each row's look, and a kind that differs wherever materials or flat shading do. `looks` is
    // zeroed.
    void read_looks(const char* rows, size_t row_step, size_t count, Look* looks,
                    uint32_t* kinds) const {
        auto read = [&](const Field& field, float* out) {
            field.read(rows, row_step, count, out, sizeof(Look) / sizeof(float));
        };
        read(normal, &looks->normal.x);
        read(color, looks->color);
        read(uv[0], looks->uv[0]);
        read(uv[1], looks->uv[1]);
        float *slots = allocate<float>(count), *flats = allocate<float>(count);
        material.read(rows, row_step, count, slots, 1);
        flat.read(rows, row_step, count, flats, 1);
        for (size_t i = 0; i < count; ++i) {
            uint32_t slot = uint32_t(clamp(slots[i], 0.f, 32767.f));
            kinds[i] = 2 * slot + (flats[i] != 0);
            looks[i].textured =
                slot < 8 * sizeof(untextured) && untextured[slot / 8] >> slot % 8 & 1 ? UNTEXTURED
                                                                                      : 1;
            condition(looks[i]);
        }
    }

  private:
    void condition(Look& look) const {
        const float largest = 1e9f; // squares must fit a float
        float size = length(look.normal);
        look.normal = size < largest ? look.normal * (size > 0 ? 1 / size : 1) : Vec3{};
        for (float& c : look.color)
            c = has_srgb_colors ? clamp(c, 0.f, 1.f) * clamp(c, 0.f, 1.f)
                                : clamp(c, -largest, largest);
        for (auto& map : look.uv)
            for (float& c : map)
                c = clamp(c, -largest, largest);
    }
};
