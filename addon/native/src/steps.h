// The steps of simplifying a group, each of which has a file of its own.
#pragma once

#include "connectivity.h"

struct Outcome {
    float cost;    // of all the collapses
    float rate;    // the highest cost of a triangle
    float error;   // the farthest that anything appears to have moved
    float blur;    // the widest patch whose shading has plainly changed
    float* errors; // for each place, the error of what was collapsed into it
};

// Reduce the triangles towards `goal`, at a cost of no more than `ceiling` each.
Outcome collapse_edges(Mesh& mesh, size_t place_count, size_t wedge_count, size_t goal,
                       float ceiling, size_t tries);

struct Triangles {
    const uint32_t* places;
    size_t count;
};

// Move the positions of the cards among the triangles that are left `after` simplifying those
// `before`, which have a kind each. Returns how far any moved.
float regrow(Vec3* positions, const uint8_t* locked, size_t place_count, Triangles before,
             const uint32_t* kinds, Triangles after);

// Writes the triangle numbers to `order`, part after part and ascending in each, and fills in the
// parts' `sizes`. None is empty, unless there are more parts than triangles.
void split(uint32_t* order, Span<uint32_t> sizes, Triangles triangles, const Vec3* positions);
