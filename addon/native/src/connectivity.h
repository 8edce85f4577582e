// A triangle mesh whose edges can be collapsed.
//
// A *place* is a position, and a *wedge* a set of attributes. Each corner names one of each, so a
// corner can move to another place and keep its normal, its UVs and its material.
#pragma once

#include "look.h"
#include "numbering.h"

struct Mesh {
    uint32_t *places, *wedges; // of each corner
    uint8_t* kept;             // of each triangle
    const Vec3* positions;     // of each place
    const uint8_t* locked;
    const Look* looks; // of each wedge
    const uint32_t* kinds; // wedges of different kinds belong to different meshes or materials
    size_t count;      // of the triangles that are kept
    uint32_t *first, *following; // each place's corners, as a linked list

    void connect(size_t place_count) {
        size_t given = count;
        first = allocate<uint32_t>(place_count);
        following = allocate<uint32_t>(3 * given);
        memset(first, 0xff, place_count * sizeof(uint32_t));
        for (uint32_t corner = 0; corner < 3 * given; ++corner)
            attach(corner, places[corner]);
        for (uint32_t triangle = 0; triangle < given; ++triangle) {
            const uint32_t* t = places + 3 * triangle;
            kept[triangle] = 1;
            if (t[0] == t[1] || t[1] == t[2] || t[2] == t[0])
                remove(3 * triangle);
        }
    }

    void attach(uint32_t corner, uint32_t place) {
        places[corner] = place;
        following[corner] = first[place];
        first[place] = corner;
    }

    void remove(uint32_t corner) {
        count -= kept[corner / 3];
        kept[corner / 3] = 0;
    }

    // Removed triangles leave the list as it is walked.
    template <typename Visit> void each_corner(uint32_t place, Visit visit) {
        for (uint32_t* link = first + place; *link != NONE;)
            if (kept[*link / 3]) {
                visit(*link);
                link = following + *link;
            } else
                *link = following[*link];
    }

    // The corner at `place` of a triangle that goes on to `a` and then `b`, or NONE.
    uint32_t find(uint32_t place, uint32_t a, uint32_t b) {
        uint32_t found = NONE;
        each_corner(place, [&](uint32_t corner) {
            if (places[next_corner(corner)] == a && places[previous_corner(corner)] == b)
                found = corner;
        });
        return found;
    }

    // The corner of the only triangle at `place`, or NONE.
    uint32_t only_corner(uint32_t place) {
        uint32_t found = NONE, seen = 0;
        each_corner(place, [&](uint32_t corner) { found = corner, ++seen; });
        return seen == 1 && !locked[place] ? found : NONE;
    }
};
