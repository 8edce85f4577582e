// A group: runs that are simplified as one, over one table of wedges.
#pragma once

#include "part.h"
#include "runs.h"

// The group's triangles of one mesh. The originals come first.
struct Share {
    const Part* part;
    Span<Run> runs; // in order of source
    Wedges wedges;  // in order of first use
    size_t first_wedge, wedge_count, triangle_count, original_count;
    uint32_t* corners;
    int32_t* numbers; // of the originals, in the source
};

struct Group {
    Span<Share> shares;
    Wedges wedges; // those of each share in turn
    size_t wedge_count, triangle_count;
};

// What simplifying a group cost. Lengths are in the space that its meshes share.
struct Simplified {
    size_t triangle_count; // that are left
    float error;           // the farthest that anything appears to have moved
    float blur;            // the widest patch whose shading has plainly changed
    float loss;            // the side of the square that looks different, for each triangle removed
    float change;          // the share of the area that halving would make look different
    float rate;            // the largest area that a single triangle cost
};

// How far, and how carefully, to simplify.
struct Step {
    float keep;    // the share of the triangles to aim for
    size_t tries;  // neighbours to assess for each vertex
    float ceiling; // on the cost of a triangle
};

// The result has copies of all that it needs.
Group merge(Runs runs, const Part* parts);

// Adds what is left to `left`, with the number of each run's share as its source. `locked` is a
// mask of all places, or null.
Simplified simplify(const Group& group, const uint8_t* locked, Step step, RunList& left);

// Adds the share's chunk, which docs/format.md specifies.
void encode_chunk(const Share& share, List<char>& out);
