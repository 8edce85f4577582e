// The peer that building is timed against: meshoptimizer's clusterlod.h, with its demo's settings.
#include <meshoptimizer.h>

#define CLUSTERLOD_IMPLEMENTATION
#include <clusterlod.h>

// A vertex is a position, a normal, a colour and UVs. Returns the triangles of all the levels.
extern "C" size_t build_levels(const unsigned* indices, size_t index_count, const float* vertices, size_t vertex_count) {
    const size_t stride = 11 * sizeof(float);
    const float weights[] = {0.5f, 0.5f, 0.5f, 1, 1, 1};
    clodMesh mesh = {};
    mesh.indices = indices, mesh.index_count = index_count, mesh.vertex_count = vertex_count;
    mesh.vertex_positions = vertices, mesh.vertex_positions_stride = stride;
    mesh.vertex_attributes = vertices + 3, mesh.vertex_attributes_stride = stride;
    mesh.attribute_weights = weights, mesh.attribute_count = 6;
    mesh.attribute_protect_mask = 3 << 6; // UV seams

    size_t triangles = 0;
    int groups = 0;
    clodBuild(clodDefaultConfig(128), mesh, [&](clodGroup, const clodCluster* clusters, size_t count) {
        for (size_t i = 0; i < count; ++i)
            triangles += clusters[i].index_count / 3;
        return groups++;
    });
    return triangles;
}
