// Put runs together as a group. Wedges that are equal in all their bytes become one.
#include "group.h"
#include "numbering.h"

namespace {

struct Member {
    const Run* run;
    Wedges wedges;
    const Triangle* triangles;
};

// In order of part and then of source, and otherwise as they were given.
Span<Member> sorted_members(Runs runs) {
    Span<Member> members = {allocate_unset<Member>(runs.table.count), 0};
    for (const Run& run : runs.table) {
        members.first[members.count++] = {&run, runs.wedges, runs.triangles};
        runs.wedges = runs.wedges.from(run.wedge_count);
        runs.triangles += run.triangle_count;
    }
    sort(members.first, members.count, [&](const Member& member) {
        return static_cast<unsigned __int128>(member.run->part) << 64 |
               uint64_t(member.run->source + 1) << 32 | uint64_t(member.run - runs.table.first);
    });
    return members;
}

// `numbering` is null if no two wedges can be equal.
void add_member(Share& share, const Member& member, Numbering* numbering) {
    auto add_wedge = [&](const Wedge& wedge) {
        size_t size = share.wedges.size;
        auto is_same = [&](uint32_t other) { return !memcmp(&share.wedges[other], &wedge, size); };
        uint32_t fresh = uint32_t(share.wedge_count),
                 found =
                     numbering ? numbering->find(hash_bytes(&wedge, size), fresh, is_same) : fresh;
        if (found == share.wedge_count)
            share.wedges.set(share.wedge_count++, wedge);
        return found;
    };
    uint32_t* merged = allocate<uint32_t>(member.run->wedge_count, 0xff);
    for (const Triangle& triangle :
         Span<const Triangle>{member.triangles, member.run->triangle_count}) {
        uint32_t* out = share.corners + 3 * share.triangle_count++;
        for (uint32_t corner : triangle.corners)
            *out++ = merged[corner] != NONE ? merged[corner]
                                            : merged[corner] = add_wedge(member.wedges[corner]);
        if (member.run->source == SOURCE)
            share.numbers[share.original_count++] = triangle.number;
    }
    share.runs.first[share.runs.count++] = *member.run;
}

void add_share(Group& group, Span<Member> members, const Part& part) {
    size_t wedge_count = 0, triangle_count = 0;
    for (const Member& member : members) {
        wedge_count += member.run->wedge_count;
        triangle_count += member.run->triangle_count;
    }
    Share share = {&part,
                   {allocate_unset<Run>(members.count), 0},
                   group.wedges.from(group.wedge_count),
                   group.wedge_count};
    share.corners = allocate_unset<uint32_t>(3 * triangle_count);
    share.numbers = allocate_unset<int32_t>(triangle_count);
    bool are_distinct = members.count == 1 && members.first->run->source == SOURCE;
    Numbering numbering(are_distinct ? 0 : wedge_count);
    for (const Member& member : members)
        add_member(share, member, are_distinct ? nullptr : &numbering);
    group.shares.first[group.shares.count++] = share;
    group.wedge_count += share.wedge_count;
    group.triangle_count += share.triangle_count;
}

} // namespace

Group merge(Runs runs, const Part* parts) {
    size_t wedge_count = 0;
    for (const Run& run : runs.table)
        wedge_count += run.wedge_count;
    Group group = {{allocate_unset<Share>(runs.table.count), 0},
                   Wedges::allocated(wedge_count, runs.wedges.size)};
    each_stretch(
        sorted_members(runs), [](const Member& member) { return member.run->part; },
        [&](Span<Member> members) { add_share(group, members, parts[members.first->run->part]); });
    return group;
}
