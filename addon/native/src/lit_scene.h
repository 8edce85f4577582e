// The obstacles with their materials, and the lights.
#pragma once

#include "obstacles.h"
#include "path.h"

namespace tracing {

const float BLURRED = 0.02f; // the blur at which a mirror or a lens enlarges nothing

struct Material {
    uint32_t hides_front, hides_back; // whether nothing shows through that side
    uint32_t is_lit;                  // whether shadows show on it
    uint32_t is_bumpy;                // whether the mesh's normals leave the directions unknown
    float reflection_dimming;         // head on. It is infinite if no image is reflected.
    float ior;                        // 0 if it does not refract
    float blur;                       // the angle by which roughness spreads both

    bool shows_clear_image() const { return blur < BLURRED && (ior > 0 || reflection_dimming < 2); }
};

struct Light {
    Vec3 place; // for a sun, the unit vector towards it
    uint32_t is_sun;
    uint32_t is_blocked; // by everything that hides
    float extent;        // its largest radius, or for a sun that angle
    float softness;      // the footprint that its penumbra allows there, or for a sun that angle
    float chances; // the sum, up to this light, of each one's chance to get a beam from a surface
};

// The angles by which the footprint grows along a path in a random direction.
struct Scatter {
    float ambient; // infinite if no light comes from all round
    float sharp;
};

// Where a path meets an obstacle.
struct Contact {
    Hit hit;
    const Material& material;
    Vec3 normal; // the triangle's, on the side that the path comes from
    bool is_front;
    float margin; // how far from here the rendered surface may be

    bool hides() const {
        return hit.triangle && (is_front ? material.hides_front : material.hides_back);
    }
};

struct Scene {
    Obstacles obstacles;
    const Shape* shapes;
    const Triangle* triangles;
    const Vec3* normals;
    const Material* materials;
    Span<const Light> lights;
    Scatter scatter;

    Contact contact_at(const Ray& ray, const Hit& hit) const {
        const Copy& copy = *hit.copy;
        assert(copy.material_count > 0);
        uint32_t slot = hit.triangle ? lower(hit.triangle->slot, copy.material_count - 1) : 0;
        const Material& material = materials[copy.first_material + slot];
        if (!hit.triangle)
            return {hit, material, ray.direction * -1, true, 0};
        auto [a, b, c] = hit.triangle->corners;
        Vec3 normal = unit(copy.to_shape.transposed_vector(unit(cross(b - a, c - a))));
        bool is_front = dot(normal, ray.direction) < 0;
        // The error is the whole mesh's worst, and a small triangle was simplified less than that.
        const Affine& matrix = copy.to_world;
        float size = upper(length(matrix.vector(b - a)), length(matrix.vector(c - a)));
        return {hit, material, is_front ? normal : normal * -1, is_front, lower(copy.error, size)};
    }

    // Return the shading normal at a point in the plane of the contact's triangle.
    Vec3 normal_at(const Contact& contact, Vec3 point, Vec3 offset) const {
        const Copy& copy = *contact.hit.copy;
        const Shape& shape = shapes[copy.shape];
        if (shape.first_normal < 0)
            return contact.normal;
        auto [a, b, c] = contact.hit.triangle->corners;
        Vec3 area = cross(b - a, c - a), dual = unit(area) * (1 / length(area));
        Vec3 to_b = cross(c - a, dual), to_c = cross(dual, b - a);
        Vec3 place = copy.to_shape.point(point) - a, step = copy.to_shape.vector(offset);
        float u = dot(place, to_b) + dot(step, to_b), v = dot(place, to_c) + dot(step, to_c);
        size_t triangle = contact.hit.triangle - triangles - shape.first_triangle;
        const Vec3* corners = normals + shape.first_normal + 3 * triangle;
        Vec3 mixed = corners[0] * (1 - u - v) + corners[1] * u + corners[2] * v;
        return unit(copy.to_shape.transposed_vector(mixed));
    }

    // Return the light whose stretch of the summed chances has this one.
    const Light& light_at(float chance) const {
        size_t low = 0, high = lights.count - 1;
        while (low < high)
            if (size_t middle = (low + high) / 2; lights.first[middle].chances > chance)
                high = middle;
            else
                low = middle + 1;
        return lights.first[low];
    }
};

} // namespace tracing
