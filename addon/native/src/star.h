// The triangles round one place, and moving that place onto a neighbour. damage.h prices the move.
#pragma once

#include "twins.h"

class Star {
  public:
    Star(Mesh& mesh, size_t triangle_count, size_t place_count, size_t wedge_count)
        : mesh(mesh), twins(mesh, triangle_count), faces(allocate_unset<Face>(triangle_count)),
          sectors(allocate_unset<Sector>(triangle_count)),
          sector_of(allocate<uint32_t>(wedge_count)), marks(allocate<uint32_t>(place_count)) {}

    // Look at the triangles round `place`. False if it has none left.
    bool gather(uint32_t place) {
        centre = place;
        twins.forget();
        face_count = sector_count = steep_count = 0;
        area = 0;
        mesh.each_corner(place,
                         [&](Corner corner) __attribute__((always_inline)) { add_face(corner); });
        for (Sector& sector : all_sectors())
            for (Sector& other : Span<Sector>{sectors, lower(sector_count, MAX_COMPARED)})
                if (&other != &sector)
                    sector.contrast = upper(sector.contrast, contrast(sector.wedge, other.wedge));
        find_border();
        return face_count > 0;
    }

    // Move the centre onto `target`, and tell `changed` of each place whose star changes. Only if
    // it `folds` are faces looked for that land back to back.
    template <typename Changed> void collapse(uint32_t target, bool folds, Changed changed) {
        choose_wedges(target);
        for (Face& face : all_faces()) {
            changed(face.a);
            changed(face.b);
            if (face.touches(target))
                mesh.remove(face.corner);
        }
        for (Face& face : all_faces())
            if (Corner twin; folds && mesh[face.corner].is_kept && (twin = twin_of(face, target))) {
                mesh.remove(face.corner);
                mesh.remove(twin);
            }
        for (Face& face : all_faces())
            if (mesh[face.corner].is_kept)
                mesh.move(face.corner, target, sectors[face.sector].moved_wedge);
        mesh.first[centre] = NONE;
    }

  protected:
    static constexpr size_t MAX_COMPARED = 8; // targets for a place, and looks at a place
    static constexpr size_t MAX_STEEP = 3;

    // The rest of a triangle, as seen from the centre.
    struct Face {
        Corner corner;
        uint32_t sector, a, b;
        Vec3 to_a, to_b, normal; // of unit length, or zero
        float area;

        bool touches(uint32_t place) const { return (a == place) | (b == place); }
    };

    // The faces that have the same wedge at the centre. Seams run between sectors.
    struct Sector {
        uint32_t wedge;
        float turn_weight;
        float area, uv_area[UV_MAPS];
        float contrast; // how plainly its seams show, from 0 to 1
        // For the target in hand:
        uint32_t moved_wedge;
        float moved_area, insideness;
        const Face* beneath; // the moved face that the centre lies over
    };

    Mesh& mesh;
    TwinFinder twins;
    Face* faces;
    Sector* sectors;
    uint32_t *sector_of, *marks, mark = 0, centre = NONE;
    const Face* steep[MAX_STEEP]; // faces whose first edge changes colour plainly
    size_t face_count = 0, sector_count = 0, steep_count = 0;
    float area = 0;
    Vec3 border[MAX_COMPARED]; // to the far ends of the open edges at the centre
    size_t border_count = 0;

    Span<Face> all_faces() { return {faces, face_count}; }
    Span<Sector> all_sectors() { return {sectors, sector_count}; }

    uint32_t sector_for(uint32_t wedge) {
        uint32_t& number = sector_of[wedge];
        if (number >= sector_count || sectors[number].wedge != wedge)
            sectors[number = uint32_t(sector_count++)] = {
                wedge, mesh.looks[wedge].normal != Vec3{} ? TURN_UNDER_NORMALS : TURN};
        return number;
    }

    [[gnu::always_inline]] void add_face(Corner corner) {
        const Facet& facet = mesh[corner];
        uint32_t wedge = facet.wedges[corner.side()], a = mesh.next_place(corner),
                 b = mesh.previous_place(corner);
        uint32_t number = sector_count && sectors->wedge == wedge ? 0 : sector_for(wedge);
        Sector& sector = sectors[number];
        Vec3 from = mesh.positions[centre];
        if (facet.is_steep[corner.side()] && steep_count < MAX_STEEP)
            steep[steep_count++] = faces + face_count;
        faces[face_count++] = {
            corner,       number,    a, b, mesh.positions[a] - from, mesh.positions[b] - from,
            facet.normal, facet.area};
        area += facet.area;
        sector.area += facet.area;
        for (int map = 0; map < UV_MAPS; ++map)
            sector.uv_area[map] += facet.uv_area[map];
    }

    // An edge is open if it has only one face.
    void find_border() {
        border_count = 0;
        uint32_t unpaired = 0;
        for (const Face& face : all_faces())
            unpaired ^= face.a ^ face.b;
        if (!unpaired) // nearly always, because every neighbour is in two faces
            return;
        // After this, only the neighbours that are in an odd number of faces have the mark.
        ++mark;
        for (const Face& face : all_faces()) {
            marks[face.a] = marks[face.a] == mark ? 0 : mark;
            marks[face.b] = marks[face.b] == mark ? 0 : mark;
        }
        for (const Face& face : all_faces()) {
            if (marks[face.a] == mark && border_count < MAX_COMPARED)
                border[border_count++] = face.to_a;
            if (marks[face.b] == mark && border_count < MAX_COMPARED)
                border[border_count++] = face.to_b;
        }
    }

    float contrast(uint32_t wedge, uint32_t other) const {
        const Look &a = mesh.looks[wedge], &b = mesh.looks[other];
        if (mesh.kinds[wedge] != mesh.kinds[other])
            return MATERIAL_SEAM;
        return upper(shading_difference(a, b) * SHADING_SEAM,
                     same_uvs(a, b) ? 0 : a.textured * UV_SEAM);
    }

    // A sector takes the target's wedge that continues it. If there is none, it keeps its own.
    void choose_wedges(uint32_t target) {
        for (Sector& sector : all_sectors())
            sector.moved_wedge = NONE;
        for (Face& face : all_faces())
            if (face.touches(target))
                sectors[face.sector].moved_wedge = face.a == target
                                                       ? mesh.next_wedge(face.corner)
                                                       : mesh.previous_wedge(face.corner);
        for (Sector& sector : all_sectors())
            if (sector.moved_wedge == NONE)
                sector.moved_wedge = nearly_continuing(sector);
    }

    uint32_t nearly_continuing(const Sector& sector) {
        uint32_t found = sector.wedge;
        float least = NEARLY_THE_SAME;
        for (Face& face : Span<Face>{faces, lower(face_count, 4 * MAX_COMPARED)}) {
            const Sector& other = sectors[face.sector];
            if (other.moved_wedge == NONE || other.moved_wedge == other.wedge ||
                mesh.kinds[other.wedge] != mesh.kinds[sector.wedge] ||
                !same_uvs(mesh.looks[other.wedge], mesh.looks[sector.wedge]))
                continue;
            float difference =
                shading_difference(mesh.looks[sector.wedge], mesh.looks[other.wedge]);
            if (difference < least) {
                least = difference;
                found = other.moved_wedge;
            }
        }
        return found;
    }

    Corner twin_of(const Face& face, uint32_t target) { return twins.find(target, face.b, face.a); }
};
