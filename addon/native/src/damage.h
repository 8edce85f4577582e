// What moving a place onto a neighbour would do to the picture.
//
// The cost of a collapse is an area: how much of the surface looks different afterwards. It is
// measured against the mesh as it stands, as in Lindstrom and Turk's memoryless simplification,
// where the old vertex lands on the new triangles.
#pragma once

#include "nearest.h"
#include "star.h"

struct Damage {
    float cost;       // the area that looks different
    float error;      // how far anything appears to move
    float blur;       // the width of the patch whose shading plainly changes
    uint32_t removed; // triangles

    float rate() const { return cost / float(removed); }
};

struct Move {
    uint32_t target;
    Damage damage;
};

enum class Folds { IGNORED, COUNTED };

// A star that can price the moves of its centre.
class PricedStar : public Star {
  public:
    PricedStar(Mesh& whole, size_t triangle_count, size_t place_count, size_t wedge_count)
        : Star(whole, triangle_count, place_count, wedge_count),
          sifted(allocate_unset<const Face*>(triangle_count)),
          neighbours(allocate_unset<uint64_t>(2 * triangle_count)) {}

    // The move that does least damage for each triangle removed. Away from seams and borders, only
    // the likeliest `tries` neighbours are assessed.
    Move best_move(size_t tries, Folds folds) {
        Move best = {NONE};
        uint32_t candidates[MAX_COMPARED];
        for (uint32_t target : Span<uint32_t>{candidates, shortlist(tries, candidates)}) {
            Damage damage =
                assess(target, best.target == NONE ? INFINITY : best.damage.rate(), folds);
            if (best.target == NONE || damage.rate() < best.damage.rate())
                best = {target, damage};
        }
        return best;
    }

    // Whether moving onto `target` would fold the surface onto itself, which only adds to the
    // damage.
    bool would_fold(uint32_t target) {
        Damage damage = {};
        for (Face& face : all_faces())
            damage.removed += face.touches(target);
        return add_folds(target, mesh.positions[target] - mesh.positions[centre], damage);
    }

  private:
    static constexpr size_t HUB_FACES = 512;

    const Face** sifted; // room for some of the faces
    uint64_t* neighbours;

    // The neighbours that lie closest to the planes of the faces, and nearest.
    size_t shortlist(size_t tries, uint32_t* best) {
        Vec3 spread[3] = {};
        for (Face& face : all_faces())
            for (int axis = 0; axis < 3; ++axis)
                spread[axis] = spread[axis] + face.normal * (face.normal[axis] * face.area);
        // Each is a score and a place in one integer, so that choosing takes no branch.
        size_t count = 0;
        ++mark;
        auto consider = [&](uint32_t place, Vec3 to) {
            float score = dot(to, Vec3{dot(spread[0], to), dot(spread[1], to), dot(spread[2], to)} +
                                      to * (area * 1e-3f));
            neighbours[count] = uint64_t(__builtin_bit_cast(uint32_t, fabsf(score))) << 32 | place;
            count += marks[place] != mark;
            marks[place] = mark;
        };
        for (Face& face : all_faces())
            consider(face.a, face.to_a);
        for (Face& face : all_faces())
            if (marks[face.b] != mark)
                consider(face.b, face.to_b);
        bool is_plain = sector_count == 1 && count == face_count &&
                        count <= MAX_COMPARED; // no seam, border or hub
        size_t wanted = lower(count, is_plain ? tries : MAX_COMPARED);
        for (uint64_t floor = 0, n = 0; n < wanted; ++n) {
            uint64_t least = UINT64_MAX;
            for (uint64_t neighbour : Span<uint64_t>{neighbours, count})
                least = lower(least, neighbour - floor);
            best[n] = uint32_t(floor + least);
            floor += least + 1;
        }
        return wanted;
    }

    // The damage, or some of it if that already comes to a rate of `enough`.
    Damage assess(uint32_t target, float enough, Folds folds) {
        Vec3 to = mesh.positions[target] - mesh.positions[centre];
        Damage damage = {TIE_BREAK * dot(to, to)};
        move_faces(target, to, damage);
        if (damage.rate() < enough)
            compare_sectors(target, to, enough, damage);
        if (folds == Folds::COUNTED && damage.rate() < enough)
            add_folds(target, to, damage);
        return {upper(damage.cost, 0.f), upper(damage.error, 0.f), upper(damage.blur, 0.f),
                damage.removed}; // NaN becomes 0
    }

    // Charge for area that is lost or gained or that a seam sweeps over, and for faces that turn.
    void move_faces(uint32_t target, Vec3 to, Damage& damage) {
        for (Sector& sector : all_sectors()) {
            sector.moved_area = 0;
            sector.insideness = -INFINITY;
            sector.beneath = nullptr;
        }
        Span<const Face*> staying = {sifted, 0};
        for (const Face& face : all_faces()) {
            sifted[staying.count] = &face;
            staying.count += !face.touches(target);
        }
        damage.removed = uint32_t(face_count - staying.count);
        float moved_area = 0, cost = 0;
        for (const Face* moved : staying) {
            const Face& face = *moved;
            Sector& sector = sectors[face.sector];
            Vec3 normal = cross(face.to_a - to, face.to_b - to);
            float size2 = dot(normal, normal), size = sqrtf(size2),
                  along = dot(normal, face.normal);
            sector.moved_area += size / 2;
            moved_area += size / 2;
            if (face.area > 0) {
                const Vec3 given = mesh.looks[sector.wedge].normal;
                float turn = size - along; // the area times the squared change of the normal
                bool faces_away =
                    dot(normal, given) < AWAY * size && dot(face.normal, given) > AWAY;
                cost += lower(turn * sector.turn_weight, size * TURN_LIMIT) +
                        (along < 0.2f * size || faces_away ? size * FLIP : 0);
            }
            if (Vec3 base = face.to_a - face.to_b;
                size < 0.1f * face.area && size < 1e-4f * dot(base, base))
                cost += area * NEEDLE;
            float own = 2 * face.area * along, a = dot(cross(face.to_b, to), normal);
            float insideness = size2 > 0 ? lower(lower(own, a), size2 - own - a) / size2 : -1e9f;
            sector.beneath =
                (!sector.beneath | (insideness > sector.insideness)) ? &face : sector.beneath;
            sector.insideness = upper(insideness, sector.insideness);
        }
        damage.cost += cost + fabsf(moved_area - area) * AREA;
        for (Sector& sector : all_sectors())
            damage.cost += sector.contrast * fabsf(sector.moved_area - sector.area);
        if (border_count)
            move_border(to, fabsf(moved_area - area), damage);
    }

    // An open border can gain on one side what it loses on the other, or grow over a hole, and
    // still leave the centre on the surface. So charge for how far the border itself moves. Where
    // it sweeps over slivers, as it does past an ear, only their width shows.
    void move_border(Vec3 to, float area_change, Damage& damage) {
        float swept = 0, width = 0, centre_to_new = INFINITY, target_to_old = INFINITY;
        for (Vec3 end : Span<Vec3>{border, border_count}) {
            float doubled = length(cross(end, to)),
                  base = upper(length(to - end), upper(length(to), length(end)));
            swept += doubled / 2;
            width += base > 0 ? doubled / base : 0;
            centre_to_new = lower(centre_to_new, distance_to_segment({}, to, end));
            target_to_old = lower(target_to_old, distance_to_segment(to, {}, end));
        }
        damage.cost += upper(swept - area_change, 0.f) * AREA;
        damage.error = upper(damage.error, upper(centre_to_new, lower(target_to_old, width)));
    }

    struct Landing {
        float gap;
        Look look;
    };

    // Where a point comes down on a sector's moved faces. `likely` is known to be one of them.
    Landing land(Vec3 point, const Sector& sector, const Face* likely, bool is_sure,
                 uint32_t target, Vec3 to) {
        float least = INFINITY;
        Vec3 weights;
        auto consider = [&](const Face& face) {
            Vec3 a = to - point, b = face.to_a - point, c = face.to_b - point,
                 found = nearest_weights(a, b, c);
            float gap = length(a * found.x + b * found.y + c * found.z);
            if (!(gap >= least)) {
                least = gap;
                weights = found;
                likely = &face;
            }
        };
        consider(*likely);
        if (!is_sure && sector_count <= MAX_COMPARED)
            for (Face& face : all_faces())
                if (sectors + face.sector == &sector && !face.touches(target))
                    consider(face);
        return {least,
                blend(mesh.looks[sector.moved_wedge], mesh.looks[mesh.next_wedge(likely->corner)],
                      mesh.looks[mesh.previous_wedge(likely->corner)], weights)};
    }

    // A border between colours can move although the centre keeps its own, so look along steep
    // edges.
    float color_on_edges(const Sector& sector, uint32_t target, Vec3 to) {
        float worst = 0;
        for (const Face* face : Span<const Face*>{steep, steep_count})
            if (sectors + face->sector == &sector && face->a != target) {
                const Look &near = mesh.looks[sector.wedge],
                           &far = mesh.looks[mesh.next_wedge(face->corner)];
                Look before = blend(near, far, far, {0.6f, 0.4f, 0});
                Look after =
                    land(face->to_a * 0.4f, sector, sector.beneath, false, target, to).look;
                worst = upper(worst, lower(1.f, color_difference(before, after)));
            }
        return worst;
    }

    // Charge for how far the surface, its seams and its UVs move, and for changes of shading.
    void compare_sectors(uint32_t target, Vec3 to, float enough, Damage& damage) {
        choose_wedges(target);
        float distance = INFINITY;
        for (Sector& sector : all_sectors()) {
            if (damage.rate() >= enough)
                return;
            float size = sqrtf(sector.area);
            if (!sector.beneath) {
                damage.error = upper(damage.error, lower(1.f, sector.contrast * SEAM_ERROR) * size);
                continue;
            }
            auto [gap, after] =
                land({}, sector, sector.beneath, sector.insideness >= -0.1f, target, to);
            const Look& before = mesh.looks[sector.wedge];
            float shading =
                upper(shading_difference(before, after), color_on_edges(sector, target, to));
            float slip2 = 0;
            for (int map = 0; map < UV_MAPS; ++map)
                if (float apart2 = uv_distance2(before, after, map))
                    slip2 = upper(slip2,
                                  apart2 < sector.uv_area[map] ? apart2 / sector.uv_area[map] : 1);
            float slip = sqrtf(slip2) * size, seam = gap * lower(1.f, sector.contrast * SEAM_ERROR);
            damage.cost +=
                sector.area * shading * SHADING +
                size * (slip * before.textured * UV_SLIP + gap * sector.contrast * SEAM_SHIFT);
            damage.error = upper(damage.error, upper(slip, seam));
            damage.blur = upper(damage.blur, size * BLUR * lower(1.f, shading * SHADING_ERROR));
            distance = lower(distance, gap);
        }
        if (distance == INFINITY) // nothing is left but the opposite edges
            distance = vanishing_distance(to);
        damage.cost += distance * (sqrtf(area) * SHIFT + distance * REACH);
        damage.error = upper(damage.error, distance);
    }

    float vanishing_distance(Vec3 to) {
        float farthest = length(to);
        for (Face& face : all_faces())
            farthest = upper(farthest, upper(length(face.to_a), length(face.to_b)));
        return farthest;
    }

    // A face that lands back to back on another takes that one with it, which is how closed parts
    // and handles vanish. Short of that, an edge may be left with four faces. False if neither
    // happens.
    bool add_folds(uint32_t target, Vec3 to, Damage& damage) {
        ++mark;
        size_t seen = 0;
        bool is_hub = mesh.any_corner(target, [&](Corner corner) {
            marks[mesh.next_place(corner)] = marks[mesh.previous_place(corner)] = mark;
            return ++seen > HUB_FACES;
        });
        if (is_hub) // where hundreds of sheets meet, one more fold is not worth the search
            return false;
        uint32_t shared = 0, beside = damage.removed;
        for (Face& face : all_faces()) {
            shared += marks[face.a] == mark;
            if (face.touches(target) || marks[face.a] != mark || marks[face.b] != mark ||
                !twin_of(face, target))
                continue;
            Vec3 a = face.to_a - to, b = face.to_b - to;
            float reach = upper(length(a - b), upper(length(a), length(b)));
            damage.cost += length(cross(a, b)) * AREA + reach * reach * REACH;
            damage.error = upper(damage.error, reach);
            damage.removed += 2;
        }
        if (shared > beside)
            damage.cost *= PINCH;
        return shared > beside || damage.removed > beside;
    }
};
