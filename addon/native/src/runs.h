// Runs: the small pieces of meshes that are gathered into groups and simplified. lod/runs.py has
// the same records, and says what they hold.
#pragma once

#include "memory.h"

const int32_t SOURCE = -1; // the `source` of a run of original triangles

struct Bounds {
    uint16_t level, change;
    float error, loss;
    Vec3 centre;
    float radius;
};

struct Run {
    int32_t part, source;
    uint32_t wedge_count, triangle_count;
    Bounds below;
};

struct Wedge {
    uint32_t place;
    Vec3 position;
    int32_t vertex; // the start of its row, whose columns follow

    char* row() { return reinterpret_cast<char*>(&vertex); }
    char* columns() { return row() + sizeof(vertex); }
};

// A table of wedges, each `size` bytes long.
struct Wedges {
    char* bytes;
    size_t size;

    static Wedges allocated(size_t count, size_t size) {
        return {allocate_unset<char>(count * size), size};
    }

    Wedge& operator[](size_t i) const { return *reinterpret_cast<Wedge*>(bytes + i * size); }
    Wedges from(size_t i) const { return {bytes + i * size, size}; }
    void set(size_t i, const Wedge& wedge) const { memcpy(bytes + i * size, &wedge, size); }
};

struct Triangle {
    uint32_t corners[3];
    int32_t number;
};

// Each run has the next of the wedges and of the triangles.
struct Runs {
    Span<const Run> table;
    Wedges wedges;
    const Triangle* triangles;
};

// The same, while they are being made.
struct RunList {
    List<Run> table;
    List<char> wedges;
    List<Triangle> triangles;

    Runs view(size_t wedge_size) const {
        return {{table.first, table.count}, {wedges.first, wedge_size}, triangles.first};
    }
    void restart() { table.count = wedges.count = triangles.count = 0; }
};
