// Look, pixel by pixel, for what a coarse grid of rays would miss: a gap in a wall, or a small
// mirror or lens. Only the rays that find one need to be followed any further.
#pragma once

#include "lit_scene.h"

namespace tracing {

// The search of the pixels round one ray of the grid.
class CellSearch {
  public:
    CellSearch(const Scene& scene, const Ray& ray) : scene(scene), ray(ray) {}

    // Call `follow(ray)` for the few pixels that show something else than the cell's own ray.
    template <typename Follow> void run(Follow follow) {
        if (ray.spacing <= 1)
            return;
        note(end_of(ray));
        int steps = int(ceilf(ray.spacing)), found = 0;
        for (int i = 0; i < steps * steps && found < MAX_FOUND; ++i) {
            if (!deepest.is_wall && !seeks_mirror)
                return;
            float step = ray.spacing / steps;
            Ray pixel = ray.beside(ray.cell_start[0] + (i % steps + 0.5f) * step,
                                   ray.cell_start[1] + (i / steps + 0.5f) * step);
            if (finds_gap(pixel) || finds_mirror(pixel)) {
                follow(pixel);
                found++;
            }
        }
    }

  private:
    static const int MAX_FOUND = 4, MAX_CROSSED = 16;

    // Where a ray is first hidden.
    struct End {
        Hit hit;
        Vec3 point, normal;
        bool is_wall; // an exact surface. Rays go on behind a simplified one anyway.
        bool passes_mirror;
    };

    const Scene& scene;
    const Ray& ray;
    End deepest = {};
    Hit latest = {}; // which the next pixel is likely to meet as well
    float reach = 0; // the radius of the deepest ray's beam, at its end
    bool seeks_mirror = scene.obstacles.has_marked();

    End end_of(const Ray& pixel) const {
        float start = pixel.start;
        bool passes_mirror = false;
        for (int crossed = 0; crossed < MAX_CROSSED; ++crossed) {
            Hit hit = scene.obstacles.cast(pixel.origin, pixel.direction, start, pixel.end, 0);
            if (!hit.copy)
                break;
            Contact contact = scene.contact_at(pixel, hit);
            passes_mirror |= contact.material.shows_clear_image();
            if (contact.hides())
                return {hit, pixel.point(hit.distance), contact.normal, contact.margin == 0,
                        passes_mirror};
            start = hit.distance * 1.00001f;
        }
        return {{INFINITY, nullptr, nullptr}, {}, {}, false, passes_mirror};
    }

    // Record the end of a ray that is followed.
    void note(const End& end) {
        seeks_mirror &= !end.passes_mirror;
        if (end.hit.distance < deepest.hit.distance)
            return;
        deepest = end;
        latest = end.hit;
        reach = Path{ray, {}, {}, 1, 0}.end_at(end.is_wall ? end.hit.distance : 0).radius;
    }

    // Tell whether a ray that ends here ends before the wall, or on it.
    bool is_before_wall(const Ray& pixel, float distance) const {
        return distance < deepest.hit.distance + reach ||
               (distance < INFINITY &&
                dot(deepest.point - pixel.point(distance), deepest.normal) < reach);
    }

    bool finds_gap(const Ray& pixel) {
        if (!deepest.is_wall ||
            is_before_wall(pixel, Obstacles::distance_to(latest, pixel.origin, pixel.direction)))
            return false;
        End end = end_of(pixel);
        bool is_gap = !is_before_wall(pixel, end.hit.distance);
        if (is_gap)
            note(end);
        else
            latest = end.hit;
        return is_gap;
    }

    bool finds_mirror(const Ray& pixel) {
        if (!seeks_mirror)
            return false;
        float end = lower(pixel.end, deepest.hit.distance + reach);
        Hit hit = scene.obstacles.cast_at_marked(pixel.origin, pixel.direction, pixel.start, end);
        if (!hit.copy || !scene.contact_at(pixel, hit).material.shows_clear_image())
            return false;
        End found = end_of(pixel);
        if (found.passes_mirror)
            note(found);
        return found.passes_mirror;
    }
};

} // namespace tracing
