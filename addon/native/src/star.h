// The triangles round one place, and what moving it onto a neighbour would do to the picture.
//
// The cost of a collapse is an area: how much of the surface looks different afterwards. It is
// measured against the mesh as it stands, as in Lindstrom and Turk's memoryless simplification,
// where the old vertex lands on the new triangles.
#pragma once

#include "twins.h"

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

// The weights of a, b and c at the point of their triangle that is nearest to the origin.
inline Vec3 nearest_weights(Vec3 a, Vec3 b, Vec3 c) {
    Vec3 normal = cross(b - a, c - a);
    Vec3 inside = {dot(cross(b, c), normal), dot(cross(c, a), normal), dot(cross(a, b), normal)};
    float sum = inside.x + inside.y + inside.z;
    if (sum > 0 && lower(inside.x, lower(inside.y, inside.z)) >= 0)
        return inside * (1 / sum);
    float least = INFINITY, weights[3] = {1, 0, 0};
    const Vec3 corners[] = {a, b, c, a};
    for (int side = 0; side < 3; ++side) {
        Vec3 start = corners[side], along = corners[side + 1] - start;
        float length2 = dot(along, along);
        float t = length2 > 0 ? lower(upper(-dot(start, along) / length2, 0.f), 1.f) : 0;
        Vec3 point = start + along * t;
        if (dot(point, point) < least) {
            least = dot(point, point);
            weights[side] = 1 - t;
            weights[(side + 1) % 3] = t;
            weights[(side + 2) % 3] = 0;
        }
    }
    return {weights[0], weights[1], weights[2]};
}

inline float distance_to_segment(Vec3 point, Vec3 start, Vec3 end) {
    Vec3 along = end - start;
    float share = clamp(dot(point - start, along) / dot(along, along), 0, 1);
    return length(start + along * share - point);
}

class Star {
  public:
    Star(Mesh& mesh, size_t triangle_count, size_t place_count, size_t wedge_count)
        : mesh(mesh), twins(mesh, triangle_count), faces(allocate_unset<Face>(triangle_count)),
          sifted(allocate_unset<const Face*>(triangle_count)),
          sectors(allocate_unset<Sector>(triangle_count)),
          neighbours(allocate_unset<uint64_t>(2 * triangle_count)),
          sector_of(allocate<uint32_t>(wedge_count)), marks(allocate<uint32_t>(place_count)) {}

    // Look at the triangles round `place`. False if it has none left.
    bool gather(uint32_t place) {
        centre = place;
        twins.forget();
        face_count = sector_count = steep_count = 0;
        area = 0;
        mesh.each_corner(place,
                         [&](Corner corner) __attribute__((always_inline)) { add_face(corner); });
        for (Sector& sector : all_sectors())
            for (Sector& other : Span<Sector>{sectors, lower(sector_count, MAX_COMPARED)})
                if (&other != &sector)
                    sector.contrast = upper(sector.contrast, contrast(sector.wedge, other.wedge));
        find_border();
        return face_count > 0;
    }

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

    // Move the centre onto `target`, and tell `changed` of each place whose star changes. Only if
    // it `folds` are faces looked for that land back to back.
    template <typename Changed> void collapse(uint32_t target, bool folds, Changed changed) {
        choose_wedges(target);
        for (Face& face : all_faces()) {
            changed(face.a);
            changed(face.b);
            if (face.touches(target))
                mesh.remove(face.corner);
        }
        for (Face& face : all_faces())
            if (Corner twin; folds && mesh[face.corner].is_kept && (twin = twin_of(face, target))) {
                mesh.remove(face.corner);
                mesh.remove(twin);
            }
        for (Face& face : all_faces())
            if (mesh[face.corner].is_kept)
                mesh.move(face.corner, target, sectors[face.sector].moved_wedge);
        mesh.first[centre] = NONE;
    }

  private:
    static constexpr size_t MAX_COMPARED = 8; // targets for a place, and looks at a place
    static constexpr size_t MAX_STEEP = 3;
    static constexpr size_t HUB_FACES = 512;

    // The rest of a triangle, as seen from the centre.
    struct Face {
        Corner corner;
        uint32_t sector, a, b;
        Vec3 to_a, to_b, normal; // of unit length, or zero
        float area;

        bool touches(uint32_t place) const { return (a == place) | (b == place); }
    };

    // The faces that have the same wedge at the centre. Seams run between sectors.
    struct Sector {
        uint32_t wedge;
        float turn_weight;
        float area, uv_area[UV_MAPS];
        float contrast; // how plainly its seams show, from 0 to 1
        // For the target in hand:
        uint32_t moved_wedge;
        float moved_area, insideness;
        const Face* beneath; // the moved face that the centre lies over
    };

    Mesh& mesh;
    TwinFinder twins;
    Face* faces;
    const Face** sifted; // room for some of them
    Sector* sectors;
    uint64_t* neighbours;
    uint32_t *sector_of, *marks, mark = 0, centre = NONE;
    const Face* steep[MAX_STEEP]; // faces whose first edge changes colour plainly
    size_t face_count = 0, sector_count = 0, steep_count = 0;
    float area = 0;
    Vec3 border[MAX_COMPARED]; // to the far ends of the open edges at the centre
    size_t border_count = 0;

    Span<Face> all_faces() { return {faces, face_count}; }
    Span<Sector> all_sectors() { return {sectors, sector_count}; }

    uint32_t sector_for(uint32_t wedge) {
        uint32_t& number = sector_of[wedge];
        if (number >= sector_count || sectors[number].wedge != wedge)
            sectors[number = uint32_t(sector_count++)] = {
                wedge, mesh.looks[wedge].normal != Vec3{} ? TURN_UNDER_NORMALS : TURN};
        return number;
    }

    [[gnu::always_inline]] void add_face(Corner corner) {
        const Facet& facet = mesh[corner];
        uint32_t wedge = facet.wedges[corner.side()], a = mesh.next_place(corner),
                 b = mesh.previous_place(corner);
        uint32_t number = sector_count && sectors->wedge == wedge ? 0 : sector_for(wedge);
        Sector& sector = sectors[number];
        Vec3 from = mesh.positions[centre];
        if (facet.is_steep[corner.side()] && steep_count < MAX_STEEP)
            steep[steep_count++] = faces + face_count;
        faces[face_count++] = {
            corner,       number,    a, b, mesh.positions[a] - from, mesh.positions[b] - from,
            facet.normal, facet.area};
        area += facet.area;
        sector.area += facet.area;
        for (int map = 0; map < UV_MAPS; ++map)
            sector.uv_area[map] += facet.uv_area[map];
    }

    // An edge is open if it has only one face.
    void find_border() {
        border_count = 0;
        uint32_t unpaired = 0;
        for (const Face& face : all_faces())
            unpaired ^= face.a ^ face.b;
        if (!unpaired) // nearly always, because every neighbour is in two faces
            return;
        // After this, only the neighbours that are in an odd number of faces have the mark.
        ++mark;
        for (const Face& face : all_faces()) {
            marks[face.a] = marks[face.a] == mark ? 0 : mark;
            marks[face.b] = marks[face.b] == mark ? 0 : mark;
        }
        for (const Face& face : all_faces()) {
            if (marks[face.a] == mark && border_count < MAX_COMPARED)
                border[border_count++] = face.to_a;
            if (marks[face.b] == mark && border_count < MAX_COMPARED)
                border[border_count++] = face.to_b;
        }
    }

    float contrast(uint32_t wedge, uint32_t other) const {
        const Look &a = mesh.looks[wedge], &b = mesh.looks[other];
        if (mesh.kinds[wedge] != mesh.kinds[other])
            return MATERIAL_SEAM;
        return upper(shading_difference(a, b) * SHADING_SEAM,
                     same_uvs(a, b) ? 0 : a.textured * UV_SEAM);
    }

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

    // A sector takes the target's wedge that continues it. If there is none, it keeps its own.
    void choose_wedges(uint32_t target) {
        for (Sector& sector : all_sectors())
            sector.moved_wedge = NONE;
        for (Face& face : all_faces())
            if (face.touches(target))
                sectors[face.sector].moved_wedge = face.a == target
                                                       ? mesh.next_wedge(face.corner)
                                                       : mesh.previous_wedge(face.corner);
        for (Sector& sector : all_sectors())
            if (sector.moved_wedge == NONE)
                sector.moved_wedge = nearly_continuing(sector);
    }

    uint32_t nearly_continuing(const Sector& sector) {
        uint32_t found = sector.wedge;
        float least = NEARLY_THE_SAME;
        for (Face& face : Span<Face>{faces, lower(face_count, 4 * MAX_COMPARED)}) {
            const Sector& other = sectors[face.sector];
            if (other.moved_wedge == NONE || other.moved_wedge == other.wedge ||
                mesh.kinds[other.wedge] != mesh.kinds[sector.wedge] ||
                !same_uvs(mesh.looks[other.wedge], mesh.looks[sector.wedge]))
                continue;
            float difference =
                shading_difference(mesh.looks[sector.wedge], mesh.looks[other.wedge]);
            if (difference < least) {
                least = difference;
                found = other.moved_wedge;
            }
        }
        return found;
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

    Corner twin_of(const Face& face, uint32_t target) { return twins.find(target, face.b, face.a); }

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
