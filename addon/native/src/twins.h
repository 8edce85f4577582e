// Find the triangles round one place by their other two places.
//
// Where many meshes share a border, a place has hundreds of triangles, and searching them
// for each face of another such place would take the square of that.
#pragma once

#include "connectivity.h"

class TwinFinder {
  public:
    TwinFinder(Mesh& mesh, size_t triangle_count)
        : mesh(mesh), entries(allocate_unset<Entry>(triangle_count)),
          buckets(allocate_unset<uint32_t>(triangle_count)) {}

    // Call this whenever a triangle may have moved since the last search.
    void forget() { indexed = NONE; }

    // The corner at `place` of a kept triangle that goes on to `a` and then `b`, if there is one.
    Corner find(uint32_t place, uint32_t a, uint32_t b) {
        if (indexed != place)
            index(place);
        if (!count)
            return {NONE};
        for (uint32_t* link = bucket(a, b); *link != NONE;) {
            Entry& entry = entries[*link];
            if (!mesh[entry.corner].is_kept)
                *link = entry.following;
            else if (mesh.next_place(entry.corner) == a && mesh.previous_place(entry.corner) == b)
                return entry.corner;
            else
                link = &entry.following;
        }
        return {NONE};
    }

  private:
    struct Entry {
        Corner corner;
        uint32_t following; // the next entry in its bucket
    };

    Mesh& mesh;
    Entry* entries;
    uint32_t *buckets, count = 0, indexed = NONE; // there are as many buckets as entries

    uint32_t* bucket(uint32_t a, uint32_t b) {
        return buckets + ((mixed(uint64_t(a) << 32, b) >> 32) * count >> 32);
    }

    void index(uint32_t place) {
        indexed = place;
        count = 0;
        mesh.each_corner(place, [&](Corner corner) { entries[count++].corner = corner; });
        memset(buckets, 0xff, count * sizeof(*buckets));
        for (uint32_t number = 0; number < count; ++number) {
            Corner corner = entries[number].corner;
            uint32_t* first = bucket(mesh.next_place(corner), mesh.previous_place(corner));
            entries[number].following = *first;
            *first = number;
        }
    }
};
