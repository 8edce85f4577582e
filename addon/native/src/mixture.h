// Gaussian splats as a mixture: what merging two costs, what it gives, and the way back to splats.
//
// A merge keeps the pair's weight, mean and covariance. Its price is after Runnalls,
// "Kullback-Leibler approach to Gaussian mixture reduction", with a splat's area in place of its
// volume, which a flat one lacks, and with a term for colour.
#pragma once

#include "memory.h"

const float COLOR_PRICE = 0.5f; // of a squared difference in the constant harmonic
const float FAINTEST = 0.004f;  // the opacity below which renderers draw nothing
// How fast an opaque splat's area grows with the logarithm of its layers: at least, and how much
// faster if it has no neighbours. Those with FULL_SUPPORT leave no holes whatever it does.
const float GROWTH = 0.3f, LONE_GROWTH = 1.5f, FULL_SUPPORT = 2.5f;
const float LEAST_WEIGHT = 1e-30f;
const float WIDEST_RANGE = 1e8f; // of lengths, whose fourth powers must fit a float

struct Splat {
    Vec3 position, scale;
    float rotation[4]; // w, x, y, z
    float radiance[4]; // the constant harmonic, and the opacity
};

enum Field { X, Y, Z, XX, YY, ZZ, XY, XZ, YZ, RED, GREEN, BLUE, WEIGHT, LOG_AREA, FIELDS };

// The C library's logarithm differs between systems, and a cache's bytes may not.
inline float logarithm(float value) {
    uint32_t bits = __builtin_bit_cast(uint32_t, value);
    int32_t exponent = int32_t(bits - 0x3f3504f3) >> 23; // leaves from 0.707 to 1.414
    float rest = __builtin_bit_cast(float, bits - (uint32_t(exponent) << 23));
    float t = (rest - 1) / (rest + 1), t2 = t * t;
    return float(exponent) * 0.69314718f + t * (2 + t2 * (2.f / 3 + t2 * 0.4f));
}

// The square of a covariance's area, summed over three views at right angles. A needle is given
// some width, since rounding would otherwise decide its area.
inline float squared_area(float xx, float yy, float zz, float xy, float xz, float yz) {
    float trace = xx + yy + zz;
    float minors = xx * yy + xx * zz + yy * zz - (xy * xy + xz * xz + yz * yz);
    return fabsf(minors) + 1e-5f * trace * trace + 1e-36f;
}

// Gaussians with an array for each field, so that many pairs are priced at once. A Gaussian's
// weight is its opacity times its area: how much of a picture it covers.
struct Mixture {
    float* values;
    size_t room;

    explicit Mixture(size_t count) : values(allocate_unset<float>(FIELDS * count)), room(count) {}
    float* operator[](int field) const { return values + size_t(field) * room; }

    float area(size_t i) const {
        const Mixture& m = *this;
        return sqrtf(squared_area(m[XX][i], m[YY][i], m[ZZ][i], m[XY][i], m[XZ][i], m[YZ][i]));
    }

    void set(size_t i, const Splat& splat, float unit) const {
        const Mixture& m = *this;
        float w = splat.rotation[0], x = splat.rotation[1], y = splat.rotation[2],
              z = splat.rotation[3], norm = w * w + x * x + y * y + z * z;
        float s = norm > 1e-30f && norm < 1e30f ? 2 / norm : 0;
        if (s == 0)
            w = x = y = z = 0;
        Vec3 axes[] = {{1 - s * (y * y + z * z), s * (x * y + z * w), s * (x * z - y * w)},
                       {s * (x * y - z * w), 1 - s * (x * x + z * z), s * (y * z + x * w)},
                       {s * (x * z + y * w), s * (y * z - x * w), 1 - s * (x * x + y * y)}};
        for (int k = 0; k < 3; ++k) {
            axes[k] = axes[k] * clamp(fabsf(splat.scale[k]) / unit, 0, WIDEST_RANGE);
            m[X + k][i] = splat.position[k] / unit;
            m[RED + k][i] = clamp(splat.radiance[k], -1e6f, 1e6f);
        }
        auto covariance = [&](int a, int b) {
            return axes[0][a] * axes[0][b] + axes[1][a] * axes[1][b] + axes[2][a] * axes[2][b];
        };
        for (int k = 0; k < 6; ++k)
            m[XX + k][i] = covariance(FIRST_AXIS[k], SECOND_AXIS[k]);
        m[WEIGHT][i] = clamp(splat.radiance[3] - FAINTEST, 1e-6f, 1) * area(i) + LEAST_WEIGHT;
        m[LOG_AREA][i] = logarithm(area(i));
    }

    // Write the price of merging each of the first `count` with the one `step` places on.
    void price(float* __restrict prices, size_t count, size_t step) const {
        const Mixture m = *this;
        for (size_t i = 0; i < count; ++i) {
            auto apart = [&](int field) { return m[field][i + step] - m[field][i]; };
            float weight = m[WEIGHT][i] + m[WEIGHT][i + step], share = m[WEIGHT][i + step] / weight;
            float mixing = share * (m[WEIGHT][i] / weight);
            auto blend = [&](int field) { return m[field][i] + share * apart(field); };
            auto spread = [&](int field, int a, int b) {
                return blend(field) + mixing * apart(a) * apart(b);
            };
            float area2 = squared_area(spread(XX, X, X), spread(YY, Y, Y), spread(ZZ, Z, Z),
                                       spread(XY, X, Y), spread(XZ, X, Z), spread(YZ, Y, Z));
            float growth = fabsf(0.5f * logarithm(area2) - blend(LOG_AREA));
            float contrast =
                apart(RED) * apart(RED) + apart(GREEN) * apart(GREEN) + apart(BLUE) * apart(BLUE);
            prices[i] = weight * (growth + COLOR_PRICE * mixing * contrast);
        }
    }

    void merge(size_t into, size_t other) const {
        const Mixture& m = *this;
        float weight = m[WEIGHT][into] + m[WEIGHT][other], share = m[WEIGHT][other] / weight;
        float mixing = share * (m[WEIGHT][into] / weight), apart[WEIGHT];
        for (int field = 0; field < WEIGHT; ++field) {
            apart[field] = m[field][other] - m[field][into];
            m[field][into] += share * apart[field];
        }
        for (int k = 0; k < 6; ++k)
            m[XX + k][into] += mixing * apart[FIRST_AXIS[k]] * apart[SECOND_AXIS[k]];
        m[WEIGHT][into] = weight;
        m[LOG_AREA][into] = logarithm(area(into));
    }

    // Estimate how opaque Gaussian `j`, which has `own_area`, is at the centre of `i`, were it
    // round.
    float opacity_at(size_t i, size_t j, float own_area) const {
        const Mixture& m = *this;
        Vec3 apart = {m[X][j] - m[X][i], m[Y][j] - m[Y][i], m[Z][j] - m[Z][i]};
        float fall = 1 + dot(apart, apart) / (16 * own_area);
        fall *= fall;
        fall *= fall;
        return lower(m[WEIGHT][j] / own_area, 1.f) / (fall * fall); // near enough to a Gaussian
    }

    Splat splat(size_t i, float unit, float support) const;

    // Of the entries XX to YZ.
    static constexpr int FIRST_AXIS[] = {0, 1, 2, 0, 0, 1}, SECOND_AXIS[] = {0, 1, 2, 1, 2, 2};
};

// Diagonalize a symmetric matrix by Jacobi's rotations, and set `q` to their product.
inline void diagonalize(float (&a)[3][3], float (&q)[4]) {
    q[0] = 1;
    q[1] = q[2] = q[3] = 0;
    const float negligible = 1e-6f * (a[0][0] + a[1][1] + a[2][2]);
    for (int turn = 0, settled = 0; turn < 24 && settled < 3; ++turn) {
        int k = turn % 3, i = (k + 1) % 3, j = (k + 2) % 3; // a turn about axis k
        settled = fabsf(a[i][j]) > negligible ? 0 : settled + 1;
        if (settled)
            continue;
        float ratio = (a[i][i] - a[j][j]) / (2 * a[i][j]);
        float t = copysignf(1, ratio) / (fabsf(ratio) + sqrtf(ratio * ratio + 1));
        float c = 1 / sqrtf(t * t + 1), s = t * c, ik = a[i][k], jk = a[j][k];
        a[i][i] += t * a[i][j];
        a[j][j] -= t * a[i][j];
        a[i][j] = a[j][i] = 0;
        a[i][k] = a[k][i] = c * ik + s * jk;
        a[j][k] = a[k][j] = c * jk - s * ik;
        float half_c = sqrtf((1 + c) / 2), half_s = s / (2 * half_c);
        float w = q[0], along = q[1 + k], qi = q[1 + i], qj = q[1 + j];
        q[0] = w * half_c - along * half_s;
        q[1 + k] = along * half_c + w * half_s;
        q[1 + i] = qi * half_c + qj * half_s;
        q[1 + j] = qj * half_c - qi * half_s;
    }
}

// No splat is more than opaque, so one whose weight makes several layers must grow instead. That
// blurs it, so it grows little where its neighbours' `support` keeps the surface closed anyway.
inline Splat Mixture::splat(size_t i, float unit, float support) const {
    const Mixture& m = *this;
    float a[3][3] = {{m[XX][i], m[XY][i], m[XZ][i]},
                     {m[XY][i], m[YY][i], m[YZ][i]},
                     {m[XZ][i], m[YZ][i], m[ZZ][i]}};
    Splat made;
    diagonalize(a, made.rotation);
    float layers = m[WEIGHT][i] / area(i) + FAINTEST;
    float rate = GROWTH + LONE_GROWTH * upper(1 - support / FULL_SUPPORT, 0.f);
    float growth = layers > 1 ? lower(layers, 1 + rate * logarithm(layers)) : 1;
    auto radius = [&](int k) { return sqrtf(upper(a[k][k], 0.f) * growth) * unit; };
    made.position = Vec3{m[X][i], m[Y][i], m[Z][i]} * unit;
    made.scale = {radius(0), radius(1), radius(2)};
    for (int k = 0; k < 3; ++k)
        made.radiance[k] = m[RED + k][i];
    made.radiance[3] = lower(layers, 1.f);
    return made;
}
