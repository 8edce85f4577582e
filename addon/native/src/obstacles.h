// Cast rays at placed meshes, through a tree of their copies and a tree of each mesh's triangles.
#pragma once

#include "tree.h"

namespace tracing {

struct Box {
    Vec3 low, high;
};

inline Box enclosing(const Box& a, const Box& b) {
    return {lower(a.low, b.low), upper(a.high, b.high)};
}

struct Triangle {
    Vec3 corners[3];
    uint32_t slot;
};

// A mesh. One with no triangles is a haze, of which only the box is known.
struct Shape {
    Vec3 low, high;
    uint32_t first_triangle, triangle_count;
    int32_t first_normal; // of three for each triangle, or negative if it is shaded flat
};

struct Affine {
    Vec3 x, y, z, origin; // the matrix's columns

    Vec3 vector(Vec3 v) const { return x * v.x + y * v.y + z * v.z; }
    Vec3 point(Vec3 p) const { return vector(p) + origin; }
    Vec3 transposed_vector(Vec3 v) const { return {dot(x, v), dot(y, v), dot(z, v)}; }
};

struct Copy {
    Affine to_world, to_shape;
    uint32_t shape, first_material, material_count;
    float error; // how far its triangles may be from the surface that is rendered, in the world
};

struct Hit {
    float distance;
    const Copy* copy;         // null if nothing was hit
    const Triangle* triangle; // null in a haze
};

// Return a number from 0 to 1 that looks random, and depends only on the two given.
inline float random_share(uint32_t seed, uint32_t draw) {
    uint64_t bits = (uint64_t(seed) << 32 | draw) + 1;
    for (int round = 0; round < 3; ++round)
        bits = (bits ^ bits >> 31) * 0x9e3779b97f4a7c15;
    return float(bits >> 40) / (1 << 24);
}

class Obstacles {
  public:
    // Build the trees, inside `with_memory`. There is at least one copy, and all are finite.
    // The copies for which `is_marked(copy)` holds get a tree of their own as well.
    template <typename IsMarked>
    Obstacles(Span<const Copy> copies, Span<const Shape> shapes, Span<const Triangle> triangles,
              IsMarked is_marked)
        : copies(copies.first), shapes(shapes.first), triangles(triangles.first),
          of_triangles(allocate_unset<Node>(2 * triangles.count)) {
        size_t most = upper(copies.count, triangles.count);
        Keyed<3>* items = allocate_unset<Keyed<3>>(most);
        auto keyed = [](const Box& box, uint32_t item) {
            Vec3 centre = box.low + box.high;
            return Keyed<3>{{centre.x, centre.y, centre.z}, item};
        };
        auto triangle_box = [&](uint32_t i) { return box_round(triangles.first[i]); };
        for (const Shape& shape : shapes) {
            assert(size_t(shape.first_triangle) + shape.triangle_count <= triangles.count);
            for (uint32_t i = 0; i < shape.triangle_count; ++i)
                items[i] = keyed(triangle_box(shape.first_triangle + i), shape.first_triangle + i);
            if (shape.triangle_count)
                build_tree(tree_of(shape), Span<Keyed<3>>{items, shape.triangle_count},
                           triangle_box);
        }
        auto copy_box = [&](uint32_t i) {
            assert(copies.first[i].shape < shapes.count);
            return box_round(copies.first[i]);
        };
        auto tree_of_copies = [&](auto is_included) {
            size_t count = 0;
            for (uint32_t i = 0; i < copies.count; ++i)
                if (is_included(copies.first[i]))
                    items[count++] = keyed(copy_box(i), i);
            Node* nodes = count ? allocate_unset<Node>(2 * count) : nullptr;
            if (count)
                build_tree(nodes, Span<Keyed<3>>{items, count}, copy_box);
            return nodes;
        };
        of_copies = tree_of_copies([](const Copy&) { return true; });
        of_marked = tree_of_copies(is_marked);
    }

    bool has_marked() const { return of_marked; }

    // Return how far a ray goes before it has left all the copies behind.
    float farthest(Vec3 origin, Vec3 direction) const {
        auto [low, high] = of_copies->bound;
        float farthest = length(high - low) / 100; // what is rendered may be a little larger
        for (int axis = 0; axis < 3; ++axis)
            farthest += ((direction[axis] > 0 ? high : low) - origin)[axis] * direction[axis];
        return farthest;
    }

    // Return the first hit strictly between two distances. A haze is hit at one point on the way
    // through it, which the seed chooses.
    Hit cast(Vec3 origin, Vec3 direction, float start, float end, uint32_t seed) const {
        return cast_at(of_copies, origin, direction, start, end, seed);
    }

    Hit cast_at_marked(Vec3 origin, Vec3 direction, float start, float end) const {
        return cast_at(of_marked, origin, direction, start, end, 0);
    }

    // Return where a ray meets the triangle that another has hit, or infinity.
    static float distance_to(const Hit& hit, Vec3 origin, Vec3 direction) {
        const Affine& matrix = hit.copy->to_shape;
        return distance_to(*hit.triangle, matrix.point(origin), matrix.vector(direction));
    }

  private:
    using Node = TreeNode<Box>;

    struct Interval {
        float start, end;
    };

    const Copy* copies;
    const Shape* shapes;
    const Triangle* triangles;
    Node *of_triangles, *of_copies, *of_marked;

    Hit cast_at(const Node* tree, Vec3 origin, Vec3 direction, float start, float end,
                uint32_t seed) const {
        Hit hit = {end, nullptr, nullptr};
        walk(tree, origin, direction, start, hit.distance, [&](uint32_t number) {
            const Copy& copy = copies[number];
            const Shape& shape = shapes[copy.shape];
            Vec3 from = copy.to_shape.point(origin), along = copy.to_shape.vector(direction);
            auto consider = [&](float distance, const Triangle* triangle) {
                if (distance > start && distance < hit.distance)
                    hit = {distance, &copy, triangle};
            };
            if (!shape.triangle_count)
                return consider(distance_in(shape, from, along, random_share(seed, number)), {});
            walk(tree_of(shape), from, along, start, hit.distance, [&](uint32_t i) {
                consider(distance_to(triangles[i], from, along), &triangles[i]);
            });
        });
        return hit;
    }

    Node* tree_of(const Shape& shape) const { return of_triangles + 2 * shape.first_triangle; }

    static Box box_round(const Triangle& triangle) {
        auto [a, b, c] = triangle.corners;
        return {lower(lower(a, b), c), upper(upper(a, b), c)};
    }

    Box box_round(const Copy& copy) const {
        const Shape& shape = shapes[copy.shape];
        const Affine& matrix = copy.to_world;
        auto absolute = [](Vec3 v) { return upper(v, v * -1); };
        Affine unsigned_matrix = {absolute(matrix.x), absolute(matrix.y), absolute(matrix.z), {}};
        Vec3 centre = matrix.point((shape.low + shape.high) * 0.5f);
        Vec3 half = unsigned_matrix.vector((shape.high - shape.low) * 0.5f);
        return {centre - half, centre + half};
    }

    static Vec3 reciprocal(Vec3 v) {
        auto finite = [](float x) { return 1 / (fabsf(x) > 1e-20f ? x : 1e-20f); };
        return {finite(v.x), finite(v.y), finite(v.z)};
    }

    // Return the part of an interval that is in the box. It ends before it starts if there is none.
    static Interval crossing(const Box& box, Vec3 origin, Vec3 reciprocal, Interval within) {
        for (int axis = 0; axis < 3; ++axis) {
            float a = (box.low[axis] - origin[axis]) * reciprocal[axis];
            float b = (box.high[axis] - origin[axis]) * reciprocal[axis];
            within = {upper(within.start, lower(a, b)), lower(within.end, upper(a, b) * 1.00001f)};
        }
        return within;
    }

    // Visit the leaves that a ray crosses, the nearer ones first. A visit may lower `end`.
    template <typename Visit>
    static void walk(const Node* root, Vec3 origin, Vec3 direction, float start, const float& end,
                     Visit visit) {
        struct Pending {
            const Node* node;
            float entry;
        };
        Vec3 steps = reciprocal(direction);
        auto pending = [&](const Node* node) {
            Interval inside = crossing(node->bound, origin, steps, {start, end});
            return Pending{node, inside.start <= inside.end ? inside.start : INFINITY};
        };
        Pending stack[MAX_TREE_DEPTH + 1];
        stack[0] = pending(root);
        for (int depth = 1; depth;) {
            auto [node, entry] = stack[--depth];
            if (!(entry < end))
                continue;
            if (!node->second) {
                visit(node->item);
                continue;
            }
            Pending first = pending(node + 1), second = pending(node + node->second);
            bool is_first_nearer = first.entry < second.entry;
            stack[depth++] = is_first_nearer ? second : first;
            stack[depth++] = is_first_nearer ? first : second;
        }
    }

    // Möller and Trumbore, "Fast, minimum storage ray-triangle intersection". A miss is infinity.
    static float distance_to(const Triangle& triangle, Vec3 origin, Vec3 direction) {
        auto [a, b, c] = triangle.corners;
        Vec3 across = cross(direction, c - a), turned = cross(origin - a, b - a);
        float scale = 1 / dot(b - a, across);
        float u = dot(origin - a, across) * scale, v = dot(direction, turned) * scale;
        const float OVERLAP = 1e-5f; // so that no ray slips between neighbours
        bool is_inside = u >= -OVERLAP && v >= -OVERLAP && u + v <= 1 + OVERLAP;
        return is_inside ? dot(c - a, turned) * scale : INFINITY;
    }

    // Spread evenly over the logarithm of the distance, as what is near fills more of a picture.
    static float distance_in(const Shape& haze, Vec3 origin, Vec3 direction, float share) {
        auto [start, end] =
            crossing({haze.low, haze.high}, origin, reciprocal(direction), {0, INFINITY});
        if (!(start <= end && end > 0))
            return INFINITY;
        start = upper(start, end / 256);
        return start * powf(end / start, share);
    }
};

} // namespace tracing
