// Count a graph's triangles, and check the invariants that docs/format.md lists.
#include "graph.h"
#include "chunk.h"
#include "layout.h"
#include "memory.h"

using namespace graph;

namespace {

const uint32_t MOST_LEVELS = 256;

// A group's triangles, and those of the runs that were simplified from it.
struct Totals {
    int64_t owned, made;
};

struct Mesh {
    uint32_t groups, runs;
};

// Adds the runs to their groups' totals. Returns false at one that names no group.
bool add_up(Totals* totals, size_t group_count, Span<const Run> runs) {
    for (const Run& run : runs) {
        if (run.group < 0 || run.source < SOURCE ||
            size_t(upper(run.group, run.source)) >= group_count)
            return false;
        totals[run.group].owned += run.triangles;
        if (run.source != SOURCE)
            totals[run.source].made += run.triangles;
    }
    return true;
}

bool has_possible_counts(const Group& group, Totals totals, uint32_t chunk_size) {
    if (!totals.owned) // it has points
        return group.vertices > 0 && group.vertices <= MOST_TRIANGLES && !totals.made;
    return group.vertices > 0 && group.vertices <= 3 * totals.owned &&
           totals.owned <= lower<int64_t>(chunk_size, MOST_TRIANGLES) &&
           totals.owned - totals.made >= (group.tie == UNTIED);
}

bool has_possible_bounds(const Group& group) {
    return isfinite(group.centre.x) && isfinite(group.centre.y) && isfinite(group.centre.z) &&
           isfinite(group.radius) && group.radius >= 0 && group.error >= 0 && group.loss >= 0 &&
           group.level < MOST_LEVELS;
}

bool is_coarser(const Group& parent, const Group& child) {
    return !isinf(child.error) && parent.level > child.level && parent.error >= child.error &&
           parent.loss >= child.loss;
}

bool encloses(const Group& parent, const Group& child) {
    double apart2 = 0;
    for (int axis = 0; axis < 3; ++axis) {
        double gap = double(parent.centre[axis]) - child.centre[axis];
        apart2 += gap * gap;
    }
    return sqrt(apart2) + child.radius <= parent.radius * (1 + 1e-6);
}

// `totals` is scratch for each group.
bool is_sound(Span<const Group> groups, Span<const Run> runs, double triangles,
              const uint32_t* chunk_sizes, Totals* totals) {
    memset(totals, 0, groups.count * sizeof *totals);
    if (!add_up(totals, groups.count, runs))
        return false;
    for (size_t i = 0; i < groups.count; ++i)
        if (!has_possible_counts(groups.first[i], totals[i], chunk_sizes[i]) ||
            !has_possible_bounds(groups.first[i]))
            return false;

    uint64_t last_key = 0, originals = 0;
    for (const Run& run : runs) {
        uint64_t key = uint64_t(run.group) << 32 | uint32_t(run.source + 1);
        if (key < last_key || run.source >= run.group)
            return false;
        last_key = key;
        if (run.source == SOURCE) {
            originals += run.triangles;
            continue;
        }
        const Group &parent = groups.first[run.group], &child = groups.first[run.source];
        if (!is_coarser(parent, child) || (totals[run.group].owned && !encloses(parent, child)))
            return false;
    }
    return double(originals) == triangles;
}

} // namespace

LAYOUT(StoredGroup, Group, MEMBER(chunk), MEMBER(vertices), MEMBER(tie), MEMBER(level),
       MEMBER(change), MEMBER(error), MEMBER(loss), MEMBER(centre), MEMBER(radius))
LAYOUT(StoredRun, Run, MEMBER(group), MEMBER(source), MEMBER(triangles))
LAYOUT(StoredMesh, Mesh, MEMBER(groups), MEMBER(runs))
LAYOUT(TriangleTotals, Totals, MEMBER(owned), MEMBER(made))

// Add each run's triangles to the totals of its group and of its source. Returns 0, having stopped,
// if a run names a group that is not there.
KERNEL int kernel_triangle_totals(Totals* totals, size_t count, const Run* runs, size_t run_count) {
    return add_up(totals, count, {runs, run_count});
}

// Return how many of the meshes, from the first, have graphs that keep every invariant.
//
// Each mesh takes the next groups and runs, and should have `triangles` originals. `chunk_sizes`
// has one for each group. The tables may hold anything.
KERNEL ptrdiff_t kernel_check_graphs(const Mesh* meshes, const double* triangles, size_t count,
                                     const Group* groups, const uint32_t* chunk_sizes,
                                     size_t group_count, const Run* runs, size_t run_count) {
    size_t most_groups = 0;
    for (Mesh mesh : Span<const Mesh>{meshes, count})
        most_groups = upper<size_t>(most_groups, mesh.groups);
    return with_memory([&] {
        Totals* totals = allocate_unset<Totals>(lower(most_groups, group_count));
        size_t sound = 0;
        for (size_t group = 0, run = 0; sound < count; ++sound) {
            Mesh mesh = meshes[sound];
            if (mesh.groups > group_count - group || mesh.runs > run_count - run ||
                !is_sound({groups + group, mesh.groups}, {runs + run, mesh.runs}, triangles[sound],
                          chunk_sizes + group, totals))
                break;
            group += mesh.groups;
            run += mesh.runs;
        }
        return sound;
    });
}
