// Find the finest footprint among the beams that reach a sphere.
//
// The beams are sorted into a tree by both their ends, and a node's bound is itself a beam: at
// every share of its length it encloses its children, and its footprint is no coarser than theirs.
// Boxes would not do, as those round long slanted beams are nearly empty.
#include "beam.h"
#include "layout.h"
#include "tree.h"

namespace {

BeamEnd enclosing(const BeamEnd& a, const BeamEnd& b) {
    float apart = length(b.centre - a.centre), footprint = lower(a.footprint, b.footprint);
    if (apart <= fabsf(a.radius - b.radius))
        return {(a.radius > b.radius ? a : b).centre, upper(a.radius, b.radius), footprint};
    float radius = (apart + a.radius + b.radius) / 2;
    Vec3 centre = a.centre + (b.centre - a.centre) * ((radius - a.radius) / apart);
    // Measured again, so that rounding the centre leaves no child outside.
    radius = upper(length(a.centre - centre) + a.radius, length(b.centre - centre) + b.radius);
    return {centre, radius, footprint};
}

// Return the footprint where the beam first touches the sphere, or infinity if it never does.
float footprint_at(const Beam& beam, Vec3 centre, float radius) {
    // The share t of the length solves |offset - t axis| = reach + t widening. Its terms cancel
    // where a long beam passes a small sphere, hence the doubles.
    auto wide_dot = [](Vec3 a, Vec3 b) {
        return double(a.x) * b.x + double(a.y) * b.y + double(a.z) * b.z;
    };
    Vec3 offset = centre - beam.fine.centre, axis = beam.coarse.centre - beam.fine.centre;
    double reach = radius + beam.fine.radius, widening = beam.coarse.radius - beam.fine.radius;
    double c = wide_dot(offset, offset) - reach * reach;
    if (c <= 0)
        return beam.fine.footprint;
    double a = wide_dot(axis, axis) - widening * widening;
    double b = wide_dot(offset, axis) + reach * widening, discriminant = b * b - a * c;
    if (!(discriminant >= 0) || b + sqrt(discriminant) < c)
        return INFINITY;
    float share = c / (b + sqrt(discriminant));
    return beam.fine.footprint + share * (beam.coarse.footprint - beam.fine.footprint);
}

// Keep three bits of the mantissa, which loses at most a ninth. The search can then pass over all
// the beams that are about as fine as the best so far, and its result is still exact.
float rounded_down(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits &= ~0u << 20;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

using BeamNode = TreeNode<Beam>;

float finest_footprint(const BeamNode* root, Vec3 centre, float radius, float best) {
    struct Pending {
        const BeamNode* node;
        float footprint;
    };
    auto pending = [&](const BeamNode* node) {
        bool may_be_finer = node->bound.fine.footprint < best;
        return Pending{node, may_be_finer ? footprint_at(node->bound, centre, radius) : INFINITY};
    };
    Pending stack[MAX_TREE_DEPTH + 1] = {pending(root)};
    for (int depth = 1; depth;) {
        auto [node, footprint] = stack[--depth];
        if (!(footprint < best))
            continue;
        if (!node->second) {
            best = rounded_down(footprint);
            continue;
        }
        Pending first = pending(node + 1), second = pending(node + node->second);
        bool is_first_finer = first.footprint < second.footprint;
        stack[depth++] = is_first_finer ? second : first;
        stack[depth++] = is_first_finer ? first : second;
    }
    return best;
}

} // namespace

inline Beam enclosing(const Beam& a, const Beam& b) {
    return {enclosing(a.fine, b.fine), enclosing(a.coarse, b.coarse)};
}

LAYOUT(BeamEnd, BeamEnd, MEMBER(centre), MEMBER(radius), MEMBER(footprint))
LAYOUT(Beam, Beam, MEMBER(fine), MEMBER(coarse))
LAYOUT(BeamNode, BeamNode, MEMBER(bound), MEMBER(second), MEMBER(item))

// Sort at least one beam, all of them finite, into a tree of 2 * count - 1 nodes.
KERNEL ptrdiff_t kernel_sort_beams(BeamNode* nodes, const Beam* beams, size_t count) {
    return with_memory([&] {
        Span<Keyed<6>> items = {allocate_unset<Keyed<6>>(count), count};
        for (uint32_t i = 0; i < count; ++i) {
            assert(beams[i].fine.footprint <= beams[i].coarse.footprint);
            Vec3 a = beams[i].fine.centre, b = beams[i].coarse.centre;
            items.first[i] = {{a.x, a.y, a.z, b.x, b.y, b.z}, i};
        }
        build_tree(nodes, items, [&](uint32_t i) { return beams[i]; });
        return 0;
    });
}

// Lower each sphere's footprint to that of the finest beam that reaches it, and round it down. The
// nodes are from `kernel_sort_beams`.
KERNEL void kernel_finest_footprints(float* footprints, const Vec3* centres, const float* radii,
                                     size_t count, const BeamNode* nodes,
                                     [[maybe_unused]] size_t node_count) {
    assert(node_count % 2 == 1);
    for (size_t i = 0; i < count; ++i)
        footprints[i] = finest_footprint(nodes, centres[i], radii[i], rounded_down(footprints[i]));
}
