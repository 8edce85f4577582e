// Round what a simplified level stores, where that is far less than simplifying has changed.
//
// The low bytes of a float are noise to the codec, and would be half of such a level's size. What
// is locked, flat or of one colour stays exact, so levels still meet and clean shapes stay clean.
#pragma once

#include "part.h"
#include "runs.h"
#include "steps.h"

// How far the values at one place may be rounded. All its wedges have the same, so that those which
// were one vertex still are.
struct Leeway {
    float position, normal, color;
};

// The leeway of each place of a simplified mesh. `wedges` has one for each corner of `left`.
// `errors` are how far the surface has moved at each place, and `grown` where the places are now.
Leeway* find_leeways(const Mesh& mesh, size_t place_count, Triangles left, const uint32_t* wedges,
                     const float* errors, const Vec3* grown);

// Whether a row's normal, or else its position, is a float that has all its bytes.
bool is_unrounded(const char* row, const Part& part);

// Round a wedge of `part`, and return how far it has moved in the shared space.
float round_wedge(Wedge& wedge, const Part& part, Leeway leeway);
