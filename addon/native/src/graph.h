// The records of a level-of-detail graph, as lod/graph.py has them and a cache stores them.
#pragma once

#include "kernel.h"

namespace graph {

const int32_t SOURCE = -1;
const uint32_t UNTIED = 0;

struct Group {
    uint32_t chunk, vertices, tie;
    uint16_t level, change;
    float error, loss;
    Vec3 centre;
    float radius;
};

struct Run {
    int32_t group, source;
    uint32_t triangles;
};

} // namespace graph
