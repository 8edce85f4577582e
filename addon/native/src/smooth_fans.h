// The corners that Blender shades as one: those round a vertex that no sharp edge parts.
//
// An edge is smooth if it is not marked sharp and has just two faces, both smooth and wound alike.
// A fan runs from each corner to the one across the edge that arrives at it. A closed fan starts at
// its lowest corner.
#pragma once

#include "numbering.h"

// A mesh's faces, as Blender holds them.
struct Faces {
    const uint32_t *vertices, *edges; // at each corner, and leaving it
    size_t corner_count;
    const uint32_t* starts; // each face's first corner, or null if all are triangles
    size_t count;
    const uint32_t* of_corners; // each corner's face, if there are `starts`

    uint32_t start(size_t face) const { return starts ? starts[face] : uint32_t(3 * face); }
    uint32_t end(size_t face) const {
        return face + 1 < count ? start(face + 1) : uint32_t(corner_count);
    }
    uint32_t of(uint32_t corner) const { return starts ? of_corners[corner] : corner / 3; }

    uint32_t next(uint32_t corner) const {
        if (!starts)
            return corner + 1 - 3 * (corner % 3 == 2);
        return corner + 1 < end(of(corner)) ? corner + 1 : start(of(corner));
    }

    uint32_t previous(uint32_t corner) const {
        if (!starts)
            return corner - 1 + 3 * (corner % 3 == 0);
        return corner > start(of(corner)) ? corner - 1 : end(of(corner)) - 1;
    }

    // Call `visit(face, corner, next corner)` for each corner.
    template <typename Visit> [[gnu::always_inline]] void each_corner(Visit visit) const {
        if (starts) {
            for (uint32_t corner = 0; corner < corner_count; ++corner)
                visit(of(corner), corner, next(corner));
            return;
        }
        for (uint32_t face = 0; face < count; ++face) {
            uint32_t corner = 3 * face;
            visit(face, corner, corner + 1);
            visit(face, corner + 1, corner + 2);
            visit(face, corner + 2, corner);
        }
    }
};

class SmoothFans {
  public:
    // `following` is scratch of an entry for each corner.
    SmoothFans(const Faces& faces, uint32_t* following)
        : faces(faces), following(following), words((faces.corner_count + 63) / 64),
          opening(allocate<uint64_t>(words)), pending(allocate_unset<uint64_t>(words)) {}

    // Find the fans. Either mask may be null. `pairs` is scratch of an entry for each edge.
    void connect(const uint8_t* flat_faces, const uint8_t* sharp_edges, Span<uint32_t> pairs) {
        const Faces mesh = faces; // a local copy, which the stores below cannot alias
        // An edge is smooth if one corner runs up it and one down. Its entry of `pairs` is the XOR
        // of its corners, so that each of the two gives the other.
        enum Uses : uint8_t { UP = 1, DOWN = 2, BLOCKED = 4 };
        Uses* uses = allocate<Uses>(pairs.count);
        memset(pairs.first, 0, pairs.count * sizeof(uint32_t));
        mesh.each_corner([&](uint32_t face, uint32_t corner, uint32_t next) {
            uint32_t edge = mesh.edges[corner];
            bool is_sharp = (flat_faces && flat_faces[face]) || (sharp_edges && sharp_edges[edge]);
            int use = mesh.vertices[corner] < mesh.vertices[next] ? UP : DOWN;
            uses[edge] = Uses(uses[edge] | (is_sharp || (uses[edge] & use) ? BLOCKED : use));
            pairs.first[edge] ^= corner;
        });
        mesh.each_corner([&](uint32_t, uint32_t corner, uint32_t next) {
            uint32_t edge = mesh.edges[corner];
            following[next] = pairs.first[edge] ^ corner;
            if (uses[edge] != (UP | DOWN))
                part(corner, next);
        });
    }

    // End the fans at the edges that have been marked since `connect`.
    void part_at(const uint8_t* sharp_edges) {
        faces.each_corner([&](uint32_t, uint32_t corner, uint32_t next) {
            if (sharp_edges[faces.edges[corner]])
                part(corner, next);
        });
    }

    // Call `visit(corner)` for each corner of a fan in order, and then `finish()`, fan after fan.
    // A corner's entry of `following` is not read again once it has been visited.
    template <typename Visit, typename Finish>
    [[gnu::always_inline]] void walk(Visit visit, Finish finish) {
        memset(pending, 0xff, words * sizeof(uint64_t));
        if (size_t rest = faces.corner_count % 64)
            pending[words - 1] = (uint64_t(1) << rest) - 1;
        const uint64_t* open_then_closed[] = {opening, pending};
        for (const uint64_t* firsts : open_then_closed)
            for (size_t word = 0; word < words; ++word)
                while (uint64_t bits = firsts[word] & pending[word]) {
                    uint32_t first = uint32_t(64 * word + __builtin_ctzll(bits)), corner = first;
                    do {
                        assert(pending[corner / 64] >> corner % 64 & 1);
                        pending[corner / 64] ^= uint64_t(1) << corner % 64;
                        visit(corner);
                        corner = following[corner];
                    } while (corner != first && corner != NONE);
                    finish();
                }
    }

  private:
    const Faces faces;
    uint32_t* following; // the next corner of each corner's fan, or NONE
    size_t words;        // in each set of corners
    uint64_t* opening;   // the first corners of the open fans
    uint64_t* pending;   // the corners that a walk has yet to visit

    void part(uint32_t corner, uint32_t next) {
        following[next] = NONE;
        opening[corner / 64] |= uint64_t(1) << corner % 64;
    }
};
