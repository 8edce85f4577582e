// One straight stretch of the way from a pixel to a light.
//
// It carries the offsets to its neighbouring pixels' paths (Igehy, "Tracing ray differentials"),
// which is how a lens or a curved mirror magnifies.
#pragma once

#include "beam.h"

namespace tracing {

const float MAX_ANISOTROPY = 8; // of a footprint

inline Vec3 unit(Vec3 v) { return v * (1 / upper(length(v), 1e-30f)); }

struct Offset {
    Vec3 origin, direction;
};

struct Ray {
    Vec3 origin, direction; // of unit length
    Offset across, up;      // to the rays of the next pixels
    float start, end;
    float spacing;            // the pixels to the next ray that is traced
    float cell_start[2] = {}; // the pixels, across and up, to the corner of its cell in the grid

    Vec3 point(float distance) const { return origin + direction * distance; }

    // Return the ray of a pixel nearby.
    Ray beside(float x, float y) const {
        Ray other = *this;
        other.origin = origin + across.origin * x + up.origin * y;
        other.direction = unit(direction + across.direction * x + up.direction * y);
        return other;
    }
};

// A length that grows along a path.
struct Growing {
    float length, rate;

    float at(float distance) const { return length + rate * distance; }
};

struct Path : Ray {
    Growing blur;  // added to the footprint
    Growing fan;   // added to the radius
    float dimming; // multiplies the footprint, where the path is only a part of its pixel
    float finest;  // the least footprint

    // Return the beam's cross-section, whose footprint is the pixel's narrowest width.
    BeamEnd end_at(float distance) const {
        Vec3 x = across.origin + across.direction * distance;
        Vec3 y = up.origin + up.direction * distance;
        float widest = upper(upper(length(x), length(y)), finest);
        float narrowest = upper(length(cross(x, y)) / widest, widest / MAX_ANISOTROPY);
        float footprint = upper(narrowest, finest) + blur.at(distance);
        return {point(distance), spacing * widest + fan.at(distance), footprint * dimming};
    }
};

inline Vec3 rejected(Vec3 v, Vec3 unit_axis) { return v - unit_axis * dot(v, unit_axis); }
inline Vec3 reflected(Vec3 direction, Vec3 normal) {
    return direction - normal * (2 * dot(direction, normal));
}

// `ratio` is the index of refraction before the surface over that after it.
inline Vec3 refracted(Vec3 direction, Vec3 normal, float ratio) {
    Vec3 sideways = rejected(direction, normal) * ratio;
    float ahead = 1 - dot(sideways, sideways);
    if (ahead < 0)
        return reflected(direction, normal);
    return sideways + normal * copysignf(sqrtf(ahead), dot(direction, normal));
}

} // namespace tracing
