// Keep the area that foliage covers. Simplifying shrinks leaves and drops them, and a crown would
// thin out, so each card that is left grows by what it and its lost neighbours had (as in Cook et
// al., Stochastic Simplification of Aggregate Detail).
#include "rescaled.h"
#include "steps.h"

namespace {

// Panels, labels and window panes are cards too, and must not grow. In foliage, many cards of about
// one size make up most of their material's area.
const size_t FEWEST_CARDS = 32;
const float SIZE_RANGE = 8;
const float LEAST_SHARE = 0.6f;

const float FLAT = 0.02f;           // a card's volume, for its area to the power 1.5
const float NEIGHBOURHOOD2 = 8 * 8; // in a card's radii, squared
const float LEAST_GROWTH = 1.05f;
const float MAX_GROWTH = 6;

// A connected part of the mesh.
struct Part {
    Vec3 centre, axis; // of what is left of it; the axis reaches its farthest vertex
    float area, volume, area_left, area_owed, radius2, width2;
    uint32_t openness, corners;
    uint32_t kind;
    bool is_locked, is_foliage;

    bool is_card() const {
        return area > 0 && !is_locked && (openness || fabsf(volume) < FLAT * area * sqrtf(area));
    }
};

// The lowest place of the part that each place is in.
uint32_t* find_parts(Triangles triangles, size_t place_count) {
    uint32_t* roots = allocate<uint32_t>(place_count);
    for (uint32_t place = 0; place < place_count; ++place)
        roots[place] = place;
    auto root = [&](uint32_t place) {
        while (roots[place] != place)
            place = roots[place] = roots[roots[place]];
        return place;
    };
    for (const uint32_t* t = triangles.places; t < triangles.places + 3 * triangles.count; t += 3) {
        uint32_t a = root(roots[t[0]]), b = root(roots[t[1]]), c = root(roots[t[2]]);
        roots[a] = roots[b] = roots[c] = roots[t[0]] = roots[t[1]] = roots[t[2]] =
            lower(a, lower(b, c));
    }
    for (uint32_t place = 0; place < place_count; ++place)
        roots[place] = root(place);
    return roots;
}

uint32_t edge_hash(uint32_t a, uint32_t b) {
    return uint32_t((uint64_t(lower(a, b)) << 32 | upper(a, b)) * 0x9e3779b97f4a7c15ull >> 29);
}

void measure_before(Part* parts, const uint32_t* roots, Triangles before, const uint32_t* kinds,
                    const Vec3* positions) {
    for (size_t i = 0; i < before.count; ++i) {
        const uint32_t* t = before.places + 3 * i;
        Part& part = parts[roots[t[0]]];
        Vec3 a = positions[t[0]], normal = cross(positions[t[1]] - a, positions[t[2]] - a);
        part.kind = kinds[i];
        part.area += length(normal) / 2;
        part.volume += dot(normal, a - positions[roots[t[0]]]) / 6;
        part.openness ^= edge_hash(t[0], t[1]) ^ edge_hash(t[1], t[2]) ^ edge_hash(t[2], t[0]);
    }
}

// The centre, the axis and the width of each part that has some of these triangles.
void measure_shapes(Part* parts, const uint32_t* roots, Triangles triangles,
                    const Vec3* positions) {
    auto each_corner = [&](auto visit) {
        for (uint32_t place : Span<const uint32_t>{triangles.places, 3 * triangles.count})
            visit(parts[roots[place]], positions[place]);
    };
    each_corner([](Part& part, Vec3) {
        part.corners = 0;
        part.radius2 = part.width2 = 0;
    });
    each_corner([](Part& part, Vec3 p) {
        part.centre = part.centre + (p - part.centre) * (1.f / ++part.corners);
    });
    each_corner([](Part& part, Vec3 p) {
        if (Vec3 out = p - part.centre; dot(out, out) > part.radius2) {
            part.radius2 = dot(out, out);
            part.axis = out;
        }
    });
    // One step of power iteration turns the axis from a corner to the middle of the far end.
    each_corner([](Part& part, Vec3 p) {
        Vec3 out = p - part.centre;
        if (part.radius2 > 0)
            part.axis = part.axis + out * (dot(out, part.axis) / part.radius2);
        if (float size = length(part.axis))
            part.axis = part.axis * (1 / size);
    });
    each_corner([](Part& part, Vec3 p) {
        Vec3 out = p - part.centre, across = out - part.axis * dot(out, part.axis);
        part.width2 = upper(part.width2, dot(across, across));
    });
}

// Mark the foliage among parts of one kind, which are in order of area.
void mark_foliage(Span<Part*> parts) {
    float total = 0, sum = 0;
    size_t count = 0;
    for (Part* part : parts)
        total += part->area;
    Part** smallest = parts.begin();
    for (Part*& largest : parts) {
        if (!largest->is_card())
            continue;
        sum += largest->area;
        ++count;
        for (; (*smallest)->area * SIZE_RANGE < largest->area; ++smallest)
            if ((*smallest)->is_card()) {
                sum -= (*smallest)->area;
                --count;
            }
        if (count >= FEWEST_CARDS && sum >= LEAST_SHARE * total) {
            for (Part* part : parts)
                part->is_foliage = part->is_card() && part->area <= SIZE_RANGE * largest->area;
            return;
        }
    }
}

void find_foliage(Span<Part*> parts) {
    sort(parts.first, parts.count, [](const Part* part) {
        uint32_t area; // positive floats sort as their bits do
        memcpy(&area, &part->area, sizeof(area));
        return uint64_t(part->kind) << 32 | area;
    });
    each_stretch(parts, [](const Part* part) { return part->kind; }, mark_foliage);
}

void bequeath(const Part& lost, Span<Part*> survivors) {
    Part* heir = nullptr;
    float least = NEIGHBOURHOOD2 * lost.radius2;
    for (Part* other : survivors) {
        Vec3 gap = other->centre - lost.centre;
        // One that has inherited already counts as farther, which spreads the growth.
        float distance2 = dot(gap, gap) * (other->area_owed / other->area);
        if (distance2 < least && other->kind == lost.kind) {
            least = distance2;
            heir = other;
        }
    }
    if (heir)
        heir->area_owed += lost.area;
}

// A long card widens before it lengthens.
Vec3 grown(const Part& card, Vec3 position) {
    float growth = lower(card.area_owed / card.area_left, MAX_GROWTH);
    float across = lower(growth, sqrtf(growth * sqrtf(card.radius2 / card.width2)));
    Vec3 out = position - card.centre, along = card.axis * dot(out, card.axis);
    return card.centre + along * (growth / across) + (out - along) * across;
}

float grow_cards(Vec3* positions, const uint8_t* locked, size_t place_count, Triangles before,
                 const uint32_t* kinds, Triangles after) {
    uint32_t* roots = find_parts(before, place_count);
    size_t part_count = 0;
    for (uint32_t place = 0; place < place_count; ++place)
        part_count += roots[place] == place;
    if (part_count < FEWEST_CARDS)
        return 0;

    Part* parts = allocate<Part>(place_count);
    for (uint32_t place = 0; place < place_count; ++place)
        parts[roots[place]].is_locked |= locked[place];
    measure_before(parts, roots, before, kinds, positions);
    Span<Part*> all = {allocate<Part*>(part_count), 0},
                survivors = {allocate<Part*>(part_count), 0};
    for (Part& part : Span<Part>{parts, place_count})
        if (part.area > 0)
            all.first[all.count++] = &part;
    find_foliage(all);

    measure_shapes(parts, roots, before, positions);
    measure_shapes(parts, roots, after, positions);
    for (const uint32_t* t = after.places; t < after.places + 3 * after.count; t += 3) {
        Vec3 a = positions[t[0]];
        parts[roots[t[0]]].area_left += length(cross(positions[t[1]] - a, positions[t[2]] - a)) / 2;
    }
    for (Part* part : all)
        if (part->is_foliage && part->area_left > 0 && part->width2 > 0) {
            part->area_owed = part->area;
            survivors.first[survivors.count++] = part;
        }
    for (Part* part : all)
        if (part->is_foliage && part->area_left == 0)
            bequeath(*part, survivors);

    float farthest = 0;
    for (uint32_t place = 0; place < place_count; ++place)
        if (const Part& card = parts[roots[place]];
            card.area_owed > LEAST_GROWTH * card.area_left) {
            Vec3 moved = grown(card, positions[place]);
            farthest = upper(farthest, length(moved - positions[place]));
            positions[place] = moved;
        }
    return farthest;
}

} // namespace

float regrow(Vec3* positions, const uint8_t* locked, size_t place_count, Triangles before,
             const uint32_t* kinds, Triangles after) {
    if (before.count < FEWEST_CARDS)
        return 0;
    auto [own, unit] = Rescaled(positions, place_count);
    float farthest = unit * grow_cards(own, locked, place_count, before, kinds, after);
    for (size_t place = 0; farthest > 0 && place < place_count; ++place)
        positions[place] = own[place] * unit;
    return farthest;
}
