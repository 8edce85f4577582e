// Follow a camera's rays through a scene, and on to the lights, through glass and off mirrors. The
// result is the beams that tell how large a length appears wherever they pass.
#include "layout.h"
#include "openings.h"

using namespace tracing;

namespace {

const float MAX_MAGNIFICATION = 64; // at a lens's focus or beside a lamp, where it has no bound
const float SCATTER_FAN = 0.1f;     // radians round a random direction that it stands in for
// The share of the paths from an unclear image that go on from the next surface. Were it a half or
// more, paths between bumpy surfaces would never die out.
const float GOING_ON = 0.2f;
const float LEAK = 4;         // how much coarser things may be behind a simplified surface
const float MAX_DIMMING = 16; // where a path matters no more than what no path reaches
const int MAX_SHADED = 24;    // surfaces, for each of the camera's rays
const int MAX_CAST = 160;     // rays, for each of the camera's
const size_t MAX_SURVEYED_LIGHTS = 32;

class Tracer {
  public:
    size_t count = 0; // of the beams, including those that did not fit

    Tracer(const Scene& scene, Span<Beam> room, uint8_t* are_ambient)
        : scene(scene), room(room), are_ambient(are_ambient) {}

    void trace(Span<const Ray> rays) {
        survey_stretches(rays);
        for (seed = 0; seed < rays.count; ++seed) {
            auto follow_from_eye = [&](const Ray& ray) {
                shaded = cast = 0;
                follow({ray, {}, {}, 1, 1e-20f}, ray.start, true);
            };
            draws = 0;
            follow_from_eye(rays.first[seed]);
            CellSearch(scene, rays.first[seed]).run(follow_from_eye);
        }
    }

  private:
    const Scene& scene;
    Span<Beam> room;
    uint8_t* are_ambient;
    bool is_ambient = false; // the path that is being followed
    uint32_t seed, draws;
    int shaded, cast;
    float stretches[MAX_SURVEYED_LIGHTS]; // of each light's shadows

    // Slanting light draws a shadow out, and a slanting view shortens it again. Every round thing
    // has a rim where that has no bound, so each light gets its median. Pixel errors are calibrated
    // on light that stretches shadows to twice their size.
    void survey_stretches(Span<const Ray> rays) {
        const int STEPS = 16, STRIDE = 13;
        int counts[MAX_SURVEYED_LIGHTS][STEPS + 1] = {}, totals[MAX_SURVEYED_LIGHTS] = {};
        for (size_t i = 0; i < rays.count; i += STRIDE) {
            const Ray& ray = rays.first[i];
            Hit hit = scene.obstacles.cast(ray.origin, ray.direction, ray.start, ray.end, i);
            if (!hit.triangle)
                continue;
            Vec3 normal = scene.contact_at(ray, hit).normal, point = ray.point(hit.distance);
            for (size_t n = 0; n < lower(scene.lights.count, MAX_SURVEYED_LIGHTS); ++n) {
                const Light& light = scene.lights.first[n];
                float lit = dot(normal, light.is_sun ? light.place : unit(light.place - point));
                if (lit > 0) {
                    counts[n][int(clamp(lit / -dot(normal, ray.direction), 0, 1) * STEPS + 0.5f)]++;
                    totals[n]++;
                }
            }
        }
        for (size_t n = 0; n < MAX_SURVEYED_LIGHTS; ++n) {
            int step = 0, below = 0;
            while (step < STEPS && 2 * (below += counts[n][step]) <= totals[n])
                step++;
            stretches[n] = upper(0.5f * STEPS / upper(step, 1), 1.f);
        }
    }

    float random() { return random_share(~seed, draws++); }

    Vec3 random_direction() {
        float z = 2 * random() - 1, angle = 6.2831853f * random(), radius = sqrtf(1 - z * z);
        return {radius * cosf(angle), radius * sinf(angle), z};
    }

    void add(const BeamEnd& a, const BeamEnd& b) {
        if (!isfinite(length(a.centre - b.centre) + a.radius + b.radius + a.footprint +
                      b.footprint))
            return;
        if (count < room.count) {
            room.first[count] = a.footprint <= b.footprint ? Beam{a, b} : Beam{b, a};
            are_ambient[count] = is_ambient;
        }
        count++;
    }

    // Add a stretch of a path, in pieces that end wherever it comes to a focus.
    void add(const Path& path, float start, float end) {
        auto focus = [](const Offset& offset) {
            return -dot(offset.origin, offset.direction) /
                   upper(dot(offset.direction, offset.direction), 1e-30f);
        };
        float a = focus(path.across), b = focus(path.up), stops[] = {lower(a, b), upper(a, b), end};
        for (float stop : stops)
            if (stop > start && stop <= end) {
                add(path.end_at(start), path.end_at(stop));
                start = stop;
            }
    }

    // Add a path's beams up to what hides the rest. Obstacles nearer than `clearance` are ignored.
    // If it carries an image, the surfaces that it meets send paths of their own.
    void follow(Path path, float clearance, bool carries_image) {
        float start = path.start;
        float end = lower(path.end, scene.obstacles.farthest(path.origin, path.direction));
        uint32_t haze_seed = seed * MAX_CAST + cast;
        while (cast++ < MAX_CAST) {
            Hit hit = scene.obstacles.cast(path.origin, path.direction, clearance, end, haze_seed);
            if (!hit.copy)
                break;
            Contact contact = scene.contact_at(path, hit);
            if (carries_image)
                shade(path, contact);
            clearance = hit.distance * 1.00001f;
            if (!contact.hides())
                continue;

            // Simplifying may have closed small holes, so such a surface only dims what is behind.
            clearance = lower(end, clearance + contact.margin);
            add(path, start, clearance);
            start = clearance;
            path.dimming *= LEAK;
            carries_image = false;
            if (contact.margin == 0 || path.dimming >= MAX_DIMMING)
                return;
        }
        add(path, start, end);
    }

    // Send on whatever paths a surface's look depends on.
    void shade(const Path& path, const Contact& contact) {
        if (shaded++ >= MAX_SHADED)
            return;
        const Material& material = contact.material;
        if (material.is_lit)
            send_to_lights(path, contact);
        if (material.ior > 0) {
            float ratio = contact.is_front ? 1 / material.ior : material.ior;
            send_image(path, contact, 1, [=](Vec3 d, Vec3 n) { return refracted(d, n, ratio); });
        }
        // Everything is a mirror at a glancing angle.
        float facing = upper(-dot(contact.normal, path.direction), 0.1f);
        send_image(path, contact, 1 + (material.reflection_dimming - 1) * facing * facing,
                   reflected);
    }

    void send_to_lights(const Path& path, const Contact& contact) {
        float total = scene.lights.count ? scene.lights.end()[-1].chances : 0;
        for (float chance = random(); chance < total; ++chance)
            send_shadow(path, contact, scene.light_at(chance));
        if (scene.scatter.ambient < INFINITY && random() < 0.5f) {
            Vec3 side = is_opaque(contact) ? contact.normal : Vec3{};
            Path onward = scattered(path, contact, side, scene.scatter.ambient);
            is_ambient = true;
            follow(onward, clearance(path, contact), false);
            is_ambient = false;
        }
    }

    static bool is_opaque(const Contact& contact) {
        return contact.hit.triangle && contact.material.hides_front;
    }

    // Return how far a path must go from a surface before it can be hidden by that.
    static float clearance(const Path& path, const Contact& contact) {
        return contact.margin + 1e-5f * (length(path.origin) + contact.hit.distance);
    }

    // Return a path that leaves a contact with a round footprint, which neither grows nor shrinks.
    static Path leaving(const Path& path, const Contact& contact, Vec3 direction) {
        float distance = contact.hit.distance;
        BeamEnd there = path.end_at(distance);
        // Whatever is in a haze is not exactly at the point that was chosen.
        float doubt = contact.hit.triangle ? contact.margin : distance / 32;
        float footprint = there.footprint / path.dimming;
        Ray ray = {there.centre, direction, {}, {}, 0, INFINITY, 0};
        return {ray, {}, {there.radius + doubt, 0}, path.dimming, footprint};
    }

    // Return a path in a random direction, which is likeliest along `side`.
    Path scattered(const Path& path, const Contact& contact, Vec3 side, float blur) {
        Path onward = leaving(path, contact, unit(side + random_direction()));
        onward.blur.rate = blur;
        onward.fan.rate = SCATTER_FAN;
        return onward;
    }

    void send_shadow(const Path& path, const Contact& contact, const Light& light) {
        Vec3 towards = light.place + random_direction() * (light.extent * random());
        if (!light.is_sun)
            towards = towards - path.point(contact.hit.distance);
        Path shadow = leaving(path, contact, unit(towards));
        float lit = dot(contact.normal, shadow.direction);
        if (lit < -0.25f && is_opaque(contact)) // smooth normals reach a little round the back
            return;
        if (size_t number = &light - scene.lights.first; number < MAX_SURVEYED_LIGHTS)
            shadow.finest /= stretches[number];

        float distance = length(towards);
        shadow.fan.rate = lower(light.extent / distance / 4, SCATTER_FAN);
        if (light.is_sun) {
            shadow.blur.rate = light.softness;
        } else { // the nearer the lamp, the larger the shadow, but the softer too
            float here = shadow.finest, coarsest = here + distance * scene.scatter.sharp;
            float at_lamp = clamp(light.softness, here / MAX_MAGNIFICATION, coarsest);
            shadow.finest = lower(here, at_lamp);
            shadow.blur = {here - shadow.finest, (at_lamp - here) / distance};
            shadow.end = distance;
        }
        follow(shadow, light.is_blocked ? clearance(path, contact) : INFINITY, false);
    }

    // Follow a reflection or a refraction. `turn(direction, normal)` gives its direction.
    template <typename Turn>
    void send_image(const Path& path, const Contact& contact, float dimming, Turn turn) {
        if (path.dimming * dimming >= MAX_DIMMING)
            return;
        const Material& material = contact.material;
        bool is_uncertain = !contact.hit.triangle || material.is_bumpy || contact.margin > 0;
        Vec3 side = {};
        if (contact.hit.triangle) {
            Path onward = turned(path, contact, turn);
            side = onward.direction;
            onward.dimming *= dimming;
            onward.direction = unit(side + random_direction() * (2 * material.blur * random()));
            onward.blur.rate += lower(material.blur / 8, 4 * scene.scatter.sharp);
            onward.fan.rate += lower(material.blur / 2, SCATTER_FAN);
            bool is_clear = !is_uncertain && material.blur < BLURRED && dimming < 2;
            follow(onward, clearance(path, contact), is_clear || random() < GOING_ON);
        }
        if (is_uncertain) {
            float spread = lower(length(path.across.direction), scene.scatter.sharp);
            Path onward = scattered(path, contact, side, spread + material.blur / 8);
            onward.dimming *= dimming;
            follow(onward, clearance(path, contact), random() < GOING_ON);
        }
    }

    template <typename Turn>
    Path turned(const Path& path, const Contact& contact, Turn turn) const {
        float distance = contact.hit.distance;
        Vec3 point = path.point(distance);
        Vec3 direction = turn(path.direction, scene.normal_at(contact, point, {}));
        auto turned_offset = [&](const Offset& offset) {
            Vec3 beside = offset.origin + offset.direction * distance;
            float slope = lower(dot(path.direction, contact.normal), -0.01f);
            Vec3 on_surface = beside - path.direction * (dot(beside, contact.normal) / slope);
            Vec3 normal = scene.normal_at(contact, point, on_surface);
            Vec3 neighbour = turn(unit(path.direction + offset.direction), normal);
            return Offset{rejected(on_surface, direction), rejected(neighbour, direction)};
        };
        Offset across = turned_offset(path.across), up = turned_offset(path.up);
        float footprint = path.end_at(distance).footprint / path.dimming - path.blur.at(distance);
        // Roughness blurs an image before it is much enlarged, and a scan's bumps are small lenses.
        float limit = contact.margin > 0 ? 2 : MAX_MAGNIFICATION;
        float magnification = clamp(BLURRED / upper(contact.material.blur, 1e-9f), 1, limit);
        bool is_scattered =
            path.spacing == 0; // and so has no offsets, but only its least footprint
        return {{point, direction, across, up, 0, INFINITY, path.spacing},
                {path.blur.at(distance), path.blur.rate},
                {path.fan.at(distance) + contact.margin, path.fan.rate},
                path.dimming,
                is_scattered ? path.finest : upper(footprint / magnification, 1e-20f)};
    }
};

} // namespace

LAYOUT(RayOffset, Offset, MEMBER(origin), MEMBER(direction))
LAYOUT(Ray, Ray, MEMBER(origin), MEMBER(direction), MEMBER(across), MEMBER(up), MEMBER(start),
       MEMBER(end), MEMBER(spacing), MEMBER(cell_start))
LAYOUT(Material, Material, MEMBER(hides_front), MEMBER(hides_back), MEMBER(is_lit),
       MEMBER(is_bumpy), MEMBER(reflection_dimming), MEMBER(ior), MEMBER(blur))
LAYOUT(Light, Light, MEMBER(place), MEMBER(is_sun), MEMBER(is_blocked), MEMBER(extent),
       MEMBER(softness), MEMBER(chances))
LAYOUT(Triangle, Triangle, MEMBER(corners), MEMBER(slot))
LAYOUT(Shape, Shape, MEMBER(low), MEMBER(high), MEMBER(first_triangle), MEMBER(triangle_count),
       MEMBER(first_normal))
LAYOUT(Copy, Copy, MEMBER(to_world), MEMBER(to_shape), MEMBER(shape), MEMBER(first_material),
       MEMBER(material_count), MEMBER(error))

// Trace the rays, and return how many beams that makes. Those beyond `room` are not written. A beam
// is ambient if it only stands for light from all round.
//
// There is at least one copy, and every index in the records is in range. The same arguments give
// the same beams.
KERNEL ptrdiff_t kernel_trace_beams(Beam* beams, uint8_t* are_ambient, size_t room, const Ray* rays,
                                    size_t ray_count, const Copy* copies, size_t copy_count,
                                    const Shape* shapes, size_t shape_count,
                                    const Triangle* triangles, size_t triangle_count,
                                    const Vec3* normals, [[maybe_unused]] size_t normal_count,
                                    const Material* materials,
                                    [[maybe_unused]] size_t material_count, const Light* lights,
                                    size_t light_count, float ambient_blur, float sharp_blur) {
    for (size_t i = 0; i < copy_count; ++i)
        assert(size_t(copies[i].first_material) + copies[i].material_count <= material_count);
    for (size_t i = 0; i < shape_count; ++i)
        assert(shapes[i].first_normal < 0 ||
               shapes[i].first_normal + size_t(3) * shapes[i].triangle_count <= normal_count);
    return with_memory([&] {
        auto has_mirror = [&](const Copy& copy) {
            for (uint32_t slot = 0; slot < copy.material_count; ++slot)
                if (materials[copy.first_material + slot].shows_clear_image())
                    return true;
            return false;
        };
        Obstacles obstacles({copies, copy_count}, {shapes, shape_count},
                            {triangles, triangle_count}, has_mirror);
        Scene scene = {obstacles,
                       shapes,
                       triangles,
                       normals,
                       materials,
                       {lights, light_count},
                       {ambient_blur, sharp_blur}};
        Tracer tracer(scene, {beams, room}, are_ambient);
        tracer.trace({rays, ray_count});
        return tracer.count;
    });
}
