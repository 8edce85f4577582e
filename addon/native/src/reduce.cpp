// Make a level of detail out of runs: their group's records and chunks, and the runs that replace
// it.
//
// The sizes of those are not known beforehand. So a kernel reports them, and keeps the results for
// the same thread to fetch with `kernel_collect`.
#include "group.h"
#include "layout.h"

namespace {

const float LEAST_PROGRESS = 0.3f; // of the triangles that a group was to lose

struct Record {
    int32_t part;
    uint32_t vertex_count, link_count, chunk_size, tie;
    Bounds bounds;
};

struct Link {
    int32_t source;
    uint32_t triangle_count;
};

struct Results {
    List<Record> records;
    List<Link> links; // for each run of each record
    RunList left;
    List<char> chunks;

    template <typename Visit> void each_list(Visit visit) {
        visit(records);
        visit(links);
        visit(left.table);
        visit(left.wedges);
        visit(left.triangles);
        visit(chunks);
    }
};

thread_local Results results;

template <typename Work> ptrdiff_t with_results(uint32_t* sizes, Work work) {
    results.each_list([](auto& list) { list.clear(); });
    ptrdiff_t status = with_memory(work);
    results.each_list([&](auto& list) {
        *sizes++ = uint32_t(list.count * sizeof(*list.first));
        if (status == OUT_OF_MEMORY)
            list.clear();
    });
    return status;
}

// What the group's parents must exceed: they are coarser, lose more and enclose it. `error` and
// `loss` are in the shared space.
Bounds bounds_of(const Share& share, float error, float loss, float change) {
    Bounds own = {0, uint16_t(UINT16_MAX * change), error / share.part->scale,
                  loss / share.part->scale};
    double radius =
        enclose(own.centre, share.wedge_count, [&](size_t i) { return share.wedges[i].position; });
    for (const Run& run : share.runs)
        if (const Bounds& below = run.below; run.source != SOURCE) {
            own.level = upper(own.level, uint16_t(below.level + 1));
            own.error = upper(own.error, below.error);
            own.loss = upper(own.loss, below.loss);
            double x = double(below.centre.x) - own.centre.x,
                   y = double(below.centre.y) - own.centre.y,
                   z = double(below.centre.z) - own.centre.z;
            radius = upper(radius, sqrt(x * x + y * y + z * z) + below.radius);
        }
    own.radius = float(radius * (1 + 1e-6)); // so that spheres still nest as floats
    return own;
}

// Movements add up, level by level, whereas a wider blur only covers a narrower one. The records
// are numbered from `first_number`.
void record(const Group& group, Simplified simplified, int32_t first_number) {
    float inherited = 0;
    for (const Share& share : group.shares)
        for (const Run& run : share.runs)
            inherited =
                upper(inherited, run.source == SOURCE ? 0 : share.part->scale * run.below.error);
    float error = upper(inherited + simplified.error, simplified.blur);
    size_t first = results.records.count;
    for (const Share& share : group.shares) {
        size_t start = results.chunks.count;
        encode_chunk(share, results.chunks);
        for (const Run& run : share.runs)
            results.links.push({run.source, run.triangle_count});
        results.records.push({share.runs.first->part, uint32_t(share.wedge_count),
                              uint32_t(share.runs.count), uint32_t(results.chunks.count - start), 0,
                              bounds_of(share, error, simplified.loss, simplified.change)});
    }
    for (Run& run : results.left.table) {
        run.below = results.records.first[first + run.source].bounds;
        run.source += first_number + int32_t(first);
    }
}

// Leaves no results unless the group has shrunk enough. Returns the highest cost of a triangle.
float reduce(const Group& group, const uint8_t* locked, Step step, int32_t first_number) {
    results.left.restart();
    Simplified simplified = simplify(group, locked, step, results.left);
    if (1 - float(simplified.triangle_count) / float(group.triangle_count) >=
        LEAST_PROGRESS * (1 - step.keep))
        record(group, simplified, first_number);
    else
        results.left.restart();
    return simplified.rate;
}

// A mesh's next level. If it cannot shrink, it can only go all at once.
void reduce_or_drop(Runs runs, const Part* parts, Step step, int32_t first_number) {
    Group group = merge(runs, parts);
    size_t before = results.records.count;
    reduce(group, nullptr, step, first_number);
    if (Vec3 centre; results.records.count == before) {
        float size = 2 * enclose(centre, group.wedge_count,
                                 [&](size_t i) { return group.wedges[i].position; });
        record(group, {.error = size, .loss = size, .change = 1}, first_number);
    }
}

// For assertions: whether the runs are as the kernels below require.
[[maybe_unused]] bool is_well_formed(Runs runs) {
    const Triangle* triangle = runs.triangles;
    for (const Run& run : runs.table)
        for (const Triangle* end = triangle + run.triangle_count; triangle < end; ++triangle)
            if (!all_below(triangle->corners, 3, run.wedge_count))
                return false;
    return runs.wedges.size >= sizeof(Wedge) && runs.wedges.size % 4 == 0;
}

} // namespace

LAYOUT(Bounds, Bounds, MEMBER(level), MEMBER(change), MEMBER(error), MEMBER(loss), MEMBER(centre),
       MEMBER(radius))

LAYOUT(Run, Run, MEMBER(part), MEMBER(source), MEMBER_AS("wedges", wedge_count),
       MEMBER_AS("triangles", triangle_count), MEMBER(below))

LAYOUT(Wedge, Wedge, MEMBER(place), MEMBER(position), MEMBER(vertex))

LAYOUT(Record, Record, MEMBER(part), MEMBER_AS("vertices", vertex_count),
       MEMBER_AS("links", link_count), MEMBER_AS("size", chunk_size), MEMBER(tie), MEMBER(bounds))

LAYOUT(Link, Link, MEMBER(source), MEMBER_AS("triangles", triangle_count))

LAYOUT(Field, Field, MEMBER(type), MEMBER(offset), MEMBER(width), MEMBER(columns), MEMBER(unused),
       MEMBER(scale), MEMBER(shift))

LAYOUT(Part, Part, MEMBER(position), MEMBER(normal), MEMBER(color), MEMBER(uv), MEMBER(material),
       MEMBER(flat), MEMBER(row_size), MEMBER(position_size), MEMBER(has_srgb_colors),
       MEMBER(scale), MEMBER(untextured), MEMBER(to_shared), MEMBER(from_shared))

// The next three take `count` runs, each with the next of the `wedges` and of the `triangles`. A
// run's corners are among its own wedges, and its `part` is one of `parts`. `wedge_size` is a
// multiple of 4 that holds a Wedge and the widest row. `sizes` receives the bytes in each of the
// six lists of Results.

// Simplify one group towards the share `keep` of its triangles, with the places that `locked` masks
// left where they are. `tries` is at least 1. `rate` receives the highest cost of a triangle.
KERNEL ptrdiff_t kernel_reduce_group(uint32_t* sizes, const Run* table, size_t count, char* wedges,
                                     size_t wedge_size, const Triangle* triangles,
                                     const Part* parts, const uint8_t* locked, float keep,
                                     size_t tries, float ceiling, int32_t first_number,
                                     float* rate) {
    assert(is_well_formed({{table, count}, {wedges, wedge_size}, triangles}));
    assert(count > 0 && keep >= 0 && keep < 1 && tries > 0);
    return with_results(sizes, [&] {
        *rate = reduce(merge({{table, count}, {wedges, wedge_size}, triangles}, parts), locked,
                       {keep, tries, ceiling}, first_number);
    });
}

// Record one group that nothing replaces, with this as its error and its loss.
KERNEL ptrdiff_t kernel_close_group(uint32_t* sizes, const Run* table, size_t count, char* wedges,
                                    size_t wedge_size, const Triangle* triangles, const Part* parts,
                                    float error) {
    assert(is_well_formed({{table, count}, {wedges, wedge_size}, triangles}));
    assert(error >= 0);
    return with_results(sizes, [&] {
        record(merge({{table, count}, {wedges, wedge_size}, triangles}, parts),
               {.error = error, .loss = error}, 0);
    });
}

// Make all the levels of small meshes, each of which is one run. Groups are numbered after the
// runs. `keep` and `tries` are as above.
KERNEL ptrdiff_t kernel_reduce_meshes(uint32_t* sizes, const Run* table, size_t count, char* wedges,
                                      size_t wedge_size, const Triangle* triangles,
                                      const Part* parts, float keep, size_t tries) {
    assert(is_well_formed({{table, count}, {wedges, wedge_size}, triangles}));
    assert(keep >= 0 && keep < 1 && tries > 0);
    return with_results(sizes, [&] {
        for (const Run& run : Span<const Run>{table, count}) {
            for (Runs live = {{&run, 1}, {wedges, wedge_size}, triangles}; live.table.count;
                 live = results.left.view(wedge_size))
                if (with_memory([&] {
                        reduce_or_drop(live, parts, {keep, tries, INFINITY}, int32_t(count));
                    }))
                    abandon_work();
            wedges += run.wedge_count * wedge_size;
            triangles += run.triangle_count;
        }
    });
}

// Move this thread's results to `out`, end to end. `room` is at least the sum of their `sizes`.
KERNEL void kernel_collect(char* out, size_t room) {
    results.each_list([&](auto& list) {
        size_t size = lower(room, list.count * sizeof(*list.first));
        assert(size == list.count * sizeof(*list.first));
        if (size)
            memcpy(out, list.first, size);
        out += size;
        room -= size;
        list.clear();
    });
}
