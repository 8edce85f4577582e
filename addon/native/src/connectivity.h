// A triangle mesh whose edges can be collapsed.
//
// A *place* is a position, and a *wedge* a set of attributes. Each corner names one of each, so a
// corner can move to another place and keep its normal, its UVs and its material.
#pragma once

#include "look.h"
#include "numbering.h"

// Collapses come in no spatial order, so all that they need of a triangle is in one cache line.
struct alignas(64) Facet {
    uint32_t places[3], wedges[3];
    uint32_t following[3]; // the next corner at the same place
    Vec3 normal;           // of unit length, or zero
    float area, uv_area[UV_MAPS];
    bool is_steep[3]; // whether the colour changes plainly along the edge that leaves each corner
    bool is_kept;
};

// A triangle's number, and which of its corners.
struct Corner {
    uint32_t code;

    static Corner of(uint32_t triangle, uint32_t side) { return {triangle << 2 | side}; }
    uint32_t triangle() const { return code >> 2; }
    uint32_t side() const { return code & 3; }
    uint32_t next_side() const { return 0b001001 >> 2 * side() & 3; }
    uint32_t previous_side() const { return 0b010010 >> 2 * side() & 3; }
    explicit operator bool() const { return code != NONE; }
};

struct Mesh {
    Facet* facets;
    const Vec3* positions; // of each place
    const uint8_t* locked;
    const Look* looks;     // of each wedge
    const uint32_t* kinds; // wedges of different kinds belong to different meshes or materials
    size_t count;          // of the triangles that are kept
    bool may_be_steep;     // false if no edge can be
    uint32_t* first;       // each place's corners, as a linked list

    Facet& operator[](Corner corner) const { return facets[corner.triangle()]; }
    uint32_t next_place(Corner corner) const { return (*this)[corner].places[corner.next_side()]; }
    uint32_t previous_place(Corner corner) const {
        return (*this)[corner].places[corner.previous_side()];
    }
    uint32_t next_wedge(Corner corner) const { return (*this)[corner].wedges[corner.next_side()]; }
    uint32_t previous_wedge(Corner corner) const {
        return (*this)[corner].wedges[corner.previous_side()];
    }

    // Complete the facets, which have only their places and wedges.
    void connect(size_t place_count) {
        first = allocate<uint32_t>(place_count, 0xff);
        for (uint32_t triangle = 0, given = uint32_t(count); triangle < given; ++triangle) {
            Facet& facet = facets[triangle];
            const uint32_t* p = facet.places;
            for (uint32_t side = 0; side < 3; ++side)
                attach(Corner::of(triangle, side), p[side]);
            facet.is_kept = p[0] != p[1] && p[1] != p[2] && p[2] != p[0];
            count -= !facet.is_kept;
            measure(facet);
        }
    }

    void move(Corner corner, uint32_t place, uint32_t wedge) {
        (*this)[corner].wedges[corner.side()] = wedge;
        attach(corner, place);
        measure((*this)[corner]);
    }

    void remove(Corner corner) {
        count -= (*this)[corner].is_kept;
        (*this)[corner].is_kept = false;
    }

    // Removed triangles leave the list as it is walked, which ends once `test` holds.
    template <typename Test> [[gnu::always_inline]] bool any_corner(uint32_t place, Test test) {
        uint32_t* link = first + place;
        for (Corner corner = {*link}; corner;) {
            uint32_t* onward = (*this)[corner].following + corner.side();
            Corner after = {*onward};
            if ((*this)[corner].is_kept) {
                if (test(corner))
                    return true;
                link = onward;
            } else
                *link = after.code;
            corner = after;
        }
        return false;
    }

    template <typename Visit> [[gnu::always_inline]] void each_corner(uint32_t place, Visit visit) {
        any_corner(place, [&](Corner corner) __attribute__((always_inline)) {
            visit(corner);
            return false;
        });
    }

    // The corner at `place`, if it has only one and is not locked.
    Corner only_corner(uint32_t place) {
        Corner found = {NONE};
        uint32_t seen = 0;
        each_corner(place, [&](Corner corner) {
            found = corner;
            ++seen;
        });
        return seen == 1 && !locked[place] ? found : Corner{NONE};
    }

  private:
    void attach(Corner corner, uint32_t place) {
        (*this)[corner].places[corner.side()] = place;
        (*this)[corner].following[corner.side()] = first[place];
        first[place] = corner.code;
    }

    void measure(Facet& facet) const {
        const uint32_t* p = facet.places;
        const Look &a = looks[facet.wedges[0]], &b = looks[facet.wedges[1]],
                   &c = looks[facet.wedges[2]];
        Vec3 normal = cross(positions[p[1]] - positions[p[0]], positions[p[2]] - positions[p[0]]);
        float size = length(normal);
        facet.normal = normal * (size > 0 ? 1 / size : 0);
        facet.area = size / 2;
        for (int map = 0; map < UV_MAPS; ++map)
            facet.uv_area[map] = uv_area(a, b, c, map);
        auto is_steep = [&](const Look& from, const Look& to) {
            return may_be_steep && color_difference(from, to) >= STEEP;
        };
        facet.is_steep[0] = is_steep(a, b);
        facet.is_steep[1] = is_steep(b, c);
        facet.is_steep[2] = is_steep(c, a);
    }
};
