// Simplify one group, which may hold triangles of several meshes, and cut what is left into runs.
#include "group.h"
#include "rounding.h"

#include <meshoptimizer.h>

namespace {

const size_t RUN_TRIANGLES = 1024;
const uint32_t KINDS_A_MESH = 1 << 16;
const unsigned LOCAL_WINDOW = 8; // vertices; measured to encode smaller than the codec's own 14

// The group's own places, numbered from 0.
struct Places {
    size_t count = 0;
    uint32_t *numbers, *of_wedge; // `numbers` are those that the runs use
    Vec3* positions;              // in the shared space
    uint8_t* locked;

    Places(const Group& group, const uint8_t* all_locked)
        : numbers(allocate_unset<uint32_t>(group.wedge_count)),
          of_wedge(allocate_unset<uint32_t>(group.wedge_count)),
          positions(allocate_unset<Vec3>(group.wedge_count)),
          locked(allocate_unset<uint8_t>(group.wedge_count)) {
        Numbering numbering(group.wedge_count);
        for (const Share& share : group.shares)
            for (size_t i = 0; i < share.wedge_count; ++i) {
                uint32_t number = share.wedges[i].place;
                uint32_t place =
                    numbering.find(mixed(0, number), uint32_t(count),
                                   [&](uint32_t other) { return numbers[other] == number; });
                count += place == count;
                numbers[place] = number;
                of_wedge[share.first_wedge + i] = place;
                positions[place] = share.part->to_shared(share.wedges[i].position);
                locked[place] = all_locked && all_locked[number];
            }
    }
};

// For each of a share's wedges, the first that only a vertex number keeps apart from it.
uint32_t* first_twins(const Share& share) {
    uint32_t* twins = allocate_unset<uint32_t>(share.wedge_count);
    size_t size = share.wedges.size - sizeof(Wedge);
    Numbering numbering(share.wedge_count);
    for (uint32_t i = 0; i < share.wedge_count; ++i) {
        Wedge& wedge = share.wedges[i];
        twins[i] =
            numbering.find(hash_bytes(wedge.columns(), size, wedge.place), i, [&](uint32_t other) {
                return share.wedges[other].place == wedge.place &&
                       !memcmp(share.wedges[other].columns(), wedge.columns(), size);
            });
    }
    return twins;
}

Mesh mesh_of(const Group& group, const Places& places) {
    size_t count = group.triangle_count;
    Look* looks = allocate<Look>(group.wedge_count);
    uint32_t *kinds = allocate_unset<uint32_t>(group.wedge_count), first_kind = 0;
    Mesh mesh = {
        allocate_unset<Facet>(count), places.positions, places.locked, looks, kinds, count};
    Facet* facet = mesh.facets;
    for (const Share& share : group.shares) {
        uint32_t first = uint32_t(share.first_wedge);
        share.part->read_looks(share.wedges[0].row(), share.wedges.size, share.wedge_count,
                               looks + first, kinds + first);
        for (uint32_t& kind : Span<uint32_t>{kinds + first, share.wedge_count})
            kind += first_kind;
        first_kind += KINDS_A_MESH;
        const uint32_t* twins =
            share.original_count && places.count < group.wedge_count ? first_twins(share) : nullptr;
        for (const uint32_t* own = share.corners; own < share.corners + 3 * share.triangle_count;
             own += 3) {
            for (int side = 0; side < 3; ++side) {
                facet->wedges[side] = first + (twins ? twins[own[side]] : own[side]);
                facet->places[side] = places.of_wedge[first + own[side]];
            }
            ++facet;
        }
    }
    mesh.may_be_steep = may_be_steep({looks, group.wedge_count});
    return mesh;
}

// The triangles that simplifying leaves.
struct Remaining {
    uint32_t *places, *wedges; // of each corner
    uint32_t* shares;          // of each triangle
    size_t count = 0;

    Remaining(const Group& group, const Mesh& mesh)
        : places(allocate_unset<uint32_t>(3 * mesh.count)),
          wedges(allocate_unset<uint32_t>(3 * mesh.count)),
          shares(allocate_unset<uint32_t>(mesh.count)) {
        const Facet* facet = mesh.facets;
        for (uint32_t share = 0; share < group.shares.count; ++share)
            for (const Facet* end = facet + group.shares.first[share].triangle_count; facet < end;
                 ++facet)
                if (facet->is_kept) {
                    memcpy(places + 3 * count, facet->places, sizeof(facet->places));
                    memcpy(wedges + 3 * count, facet->wedges, sizeof(facet->wedges));
                    shares[count++] = share;
                }
    }
};

// Writes the wedge for a corner that stands at `place`, which may be another than its wedge's own.
class Placer {
  public:
    Placer(const Group& group, const Places& places, const Vec3* grown, const Leeway* leeways)
        : group(group), places(places), grown(grown), leeways(leeways) {}

    float rounding_error = 0; // the farthest that rounding has moved a wedge

    void write(Wedges out, const Share& share, uint32_t wedge, uint32_t place) {
        out.set(0, group.wedges[wedge]);
        out[0].vertex = -1;
        if (places.of_wedge[wedge] != place || has_moved(place))
            move(out[0], share, place);
        Leeway leeway = leeways[place];
        if (group.shares.count > 1) // each mesh would round a joint in its own way
            leeway.position = 0;
        rounding_error = upper(rounding_error, round_wedge(out[0], *share.part, leeway));
    }

  private:
    const Group& group;
    const Places& places;
    const Vec3* grown;
    const Leeway* leeways;
    uint32_t *last = nullptr, *previous; // each place's wedges, as a linked list

    bool has_moved(uint32_t place) const { return grown[place] != places.positions[place]; }

    void move(Wedge& wedge, const Share& share, uint32_t place) {
        wedge.place = places.numbers[place];
        if (uint32_t anchor = has_moved(place) ? NONE : anchor_at(share, place); anchor != NONE) {
            wedge.position = group.wedges[anchor].position;
            memcpy(wedge.columns(), group.wedges[anchor].columns(), share.part->position_size);
        } else
            wedge.position = share.part->from_shared(grown[place]) + Vec3{}; // -0.0 becomes 0.0
    }

    // A wedge that the mesh has there already, whose exact position can be taken.
    uint32_t anchor_at(const Share& share, uint32_t place) {
        if (!last) {
            last = allocate<uint32_t>(places.count, 0xff);
            previous = allocate_unset<uint32_t>(group.wedge_count);
            for (uint32_t wedge = 0; wedge < group.wedge_count; ++wedge) {
                previous[wedge] = last[places.of_wedge[wedge]];
                last[places.of_wedge[wedge]] = wedge;
            }
        }
        uint32_t wedge = last[place];
        while (wedge != NONE && wedge - share.first_wedge >= share.wedge_count)
            wedge = previous[wedge];
        return wedge;
    }
};

// Its triangles are put each next to those before it, so that they encode small.
void add_run(RunList& out, const Group& group, const Remaining& left, Span<uint32_t> triangles,
             Placer& placer) {
    uint32_t share = left.shares[*triangles.first], count = 0;
    size_t corner_count = 3 * triangles.count, size = group.wedges.size;
    uint32_t *corners = allocate_unset<uint32_t>(2 * corner_count),
             *ordered = corners + corner_count, *next = corners;
    uint32_t* firsts =
        allocate_unset<uint32_t>(corner_count); // the corner that each wedge was made for
    Numbering numbering(corner_count);
    for (uint32_t triangle : triangles)
        for (uint32_t corner = 3 * triangle; corner < 3 * triangle + 3; ++corner) {
            uint32_t wedge = left.wedges[corner], place = left.places[corner];
            *next = numbering.find(mixed(uint64_t(place) << 20, wedge), count, [&](uint32_t other) {
                return left.wedges[firsts[other]] == wedge && left.places[firsts[other]] == place;
            });
            if (*next++ == count) {
                firsts[count++] = corner;
                placer.write({out.wedges.extend(size), size}, group.shares.first[share], wedge,
                             place);
            }
        }
    meshopt_optimizeVertexCacheFifo(ordered, corners, corner_count, count, LOCAL_WINDOW);
    for (Triangle& triangle :
         Span<Triangle>{out.triangles.extend(triangles.count), triangles.count}) {
        triangle = {{ordered[0], ordered[1], ordered[2]}, -1};
        ordered += 3;
    }
    out.table.push({group.shares.first[share].runs.first->part, int32_t(share), count,
                    uint32_t(triangles.count)});
}

// Each mesh is cut by itself. One cut of them all would leave slivers of those that overlap.
void add_runs(RunList& out, const Group& group, const Remaining& left, const Vec3* grown,
              Placer& placer) {
    auto cut_share = [&](Span<uint32_t> shares) {
        uint32_t first = uint32_t(shares.first - left.shares);
        size_t run_count = upper((shares.count + RUN_TRIANGLES / 2) / RUN_TRIANGLES, size_t(1));
        Span<uint32_t> sizes = {allocate_unset<uint32_t>(run_count), run_count};
        uint32_t* order = allocate_unset<uint32_t>(shares.count);
        split(order, sizes, {left.places + 3 * first, shares.count}, grown);
        for (uint32_t& triangle : Span<uint32_t>{order, shares.count})
            triangle += first;
        for (uint32_t size : sizes) {
            add_run(out, group, left, {order, size}, placer);
            order += size;
        }
    };
    each_stretch(
        Span<uint32_t>{left.shares, left.count}, [](uint32_t share) { return share; }, cut_share);
}

} // namespace

Simplified simplify(const Group& group, const uint8_t* locked, Step step, RunList& out) {
    size_t given = group.triangle_count;
    Places places(group, locked);
    Mesh mesh = mesh_of(group, places);
    uint32_t *before = allocate_unset<uint32_t>(3 * given),
             *kinds = allocate_unset<uint32_t>(given);
    float area = 0;
    for (size_t i = 0; i < given; ++i) {
        const uint32_t* corners = mesh.facets[i].places;
        memcpy(before + 3 * i, corners, sizeof(Facet::places));
        Vec3 a = places.positions[corners[0]];
        area +=
            length(cross(places.positions[corners[1]] - a, places.positions[corners[2]] - a)) / 2;
        kinds[i] = mesh.kinds[mesh.facets[i].wedges[0]];
    }

    Outcome outcome = collapse_edges(mesh, places.count, group.wedge_count,
                                     size_t(double(step.keep) * given), step.ceiling, step.tries);
    Remaining left(group, mesh);
    Vec3* grown = allocate_unset<Vec3>(places.count);
    memcpy(grown, places.positions, places.count * sizeof(Vec3));
    float growth = regrow(grown, places.locked, places.count, {before, given}, kinds,
                          {left.places, left.count});
    Placer placer(group, places, grown,
                  find_leeways(mesh, places.count, {left.places, left.count}, left.wedges,
                               outcome.errors, grown));
    add_runs(out, group, left, grown, placer);
    float loss = sqrtf(outcome.cost / float(upper(given - left.count, size_t(1))));
    float error = upper(outcome.error, growth) + placer.rounding_error;
    float changed_by_halving = loss * loss * float(given) / 2;
    float change = changed_by_halving < area ? changed_by_halving / area : 1;
    return {left.count, error, outcome.blur, loss, change, outcome.rate};
}
