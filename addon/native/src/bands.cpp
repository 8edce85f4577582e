// Average one 8-bit band of an image in cells. pipeline/image_loss.py says what for.
#include "memory.h"

namespace {

const size_t SRGB_STEPS = 65535;

struct Band {
    const uint8_t* texels;
    size_t width, height;

    const uint8_t* row(size_t y) const { return texels + y * width; }
};

// One row, filtered with the taps (1, 8, 1) / 10 each way. The band's outermost texels stay.
const uint8_t* interpolated(Band band, size_t y, uint16_t* __restrict columns,
                            uint8_t* __restrict out) {
    const uint8_t* row = band.row(y);
    if (y == 0 || y + 1 == band.height)
        return row;
    const uint8_t *above = row - band.width, *below = row + band.width;
    for (size_t x = 0; x < band.width; ++x)
        columns[x] = uint16_t(above[x] + 8 * row[x] + below[x]);
    for (size_t x = 1; x + 1 < band.width; ++x)
        out[x] = uint8_t(uint16_t(columns[x - 1] + 8 * columns[x] + columns[x + 1] + 50) / 100);
    out[0] = row[0];
    out[band.width - 1] = row[band.width - 1];
    return out;
}

// `row_at(y)` gives the texels of a row. Cells at the far edges may be smaller than the others.
template <size_t SIDE, typename RowAt>
void average_cells(float* means, Band band, const float* table, RowAt row_at) {
    size_t whole = band.width / SIDE, rest = band.width % SIDE, count = whole + (rest > 0);
    for (size_t top = 0; top < band.height; top += SIDE, means += count) {
        size_t rows = lower(SIDE, band.height - top);
        memset(means, 0, count * sizeof(float));
        for (size_t y = top; y < top + rows; ++y) {
            const uint8_t* texel = row_at(y);
            for (size_t cell = 0; cell < whole; ++cell, texel += SIDE) {
                float sum = table[texel[0]];
                for (size_t x = 1; x < SIDE; ++x)
                    sum += table[texel[x]];
                means[cell] += sum;
            }
            for (size_t x = 0; x < rest; ++x)
                means[whole] += table[texel[x]] * SIDE / float(rest);
        }
        for (float& mean : Span<float>{means, count})
            mean /= float(rows * SIDE);
    }
}

} // namespace

// Write the mean of `table[texel]` in each square of `side` texels, which is 2 or 4. If
// `interpolates`, the texels are first blurred as much as bilinear interpolation does on average.
KERNEL ptrdiff_t kernel_cell_means(float* means, const uint8_t* texels, size_t width, size_t height,
                                   const float* table, size_t side, int interpolates) {
    assert(width > 0 && (side == 2 || side == 4));
    return with_memory([&] {
        Band band = {texels, width, height};
        uint16_t* columns = allocate_unset<uint16_t>(width);
        uint8_t* blurred = allocate_unset<uint8_t>(width);
        auto row_at = [&](size_t y) {
            return interpolates ? interpolated(band, y, columns, blurred) : band.row(y);
        };
        if (side == 2)
            average_cells<2>(means, band, table, row_at);
        else
            average_cells<4>(means, band, table, row_at);
    });
}

// Halve a band of even sides, by averaging `light[texel]`, which runs from 0 to 1. `encoded` has
// the texel for each of 65,536 even steps of light.
KERNEL void kernel_halve_as_light(uint8_t* out, const uint8_t* texels, size_t width, size_t height,
                                  const float* light, const uint8_t* encoded) {
    assert(width % 2 == 0 && height % 2 == 0);
    for (size_t y = 0; y < height; y += 2) {
        const uint8_t *top = texels + y * width, *bottom = top + width;
        for (size_t x = 0; x < width; x += 2) {
            float sum =
                (light[top[x]] + light[top[x + 1]]) + (light[bottom[x]] + light[bottom[x + 1]]);
            *out++ = encoded[uint16_t(int(sum * (SRGB_STEPS / 4.f)))];
        }
    }
}
