// A binary bounding hierarchy, for any kind of bound. Its nodes are in preorder, with one item in
// each leaf, so that n items take 2n - 1 nodes and a node's first child follows it.
#pragma once

#include "memory.h"

// No tree is deeper, so a stack of this size can walk any of them.
const int MAX_TREE_DEPTH = 80;

template <typename Bound> struct TreeNode {
    Bound bound;
    uint32_t second; // how far ahead the second child is, or 0 in a leaf
    uint32_t item;   // of a leaf
};

// An item, and the point by which it is sorted among the others.
template <int Axes> struct Keyed {
    float key[Axes];
    uint32_t item;
};

// Move first the items that are below the middle of their widest axis, and return their number.
template <int Axes> size_t partition_at_middle(Span<Keyed<Axes>> items) {
    float low[Axes], high[Axes];
    for (int axis = 0; axis < Axes; ++axis)
        low[axis] = high[axis] = items.first->key[axis];
    for (const Keyed<Axes>& keyed : items)
        for (int axis = 0; axis < Axes; ++axis) {
            low[axis] = lower(low[axis], keyed.key[axis]);
            high[axis] = upper(high[axis], keyed.key[axis]);
        }
    int widest = 0;
    for (int axis = 1; axis < Axes; ++axis)
        if (high[axis] - low[axis] > high[widest] - low[widest])
            widest = axis;

    float middle = (low[widest] + high[widest]) / 2;
    size_t below = 0;
    for (Keyed<Axes>& keyed : items) {
        Keyed<Axes> moved = keyed;
        keyed = items.first[below];
        items.first[below] = moved;
        below += moved.key[widest] < middle;
    }
    return below;
}

// Fill `nodes` with a tree over at least one item. `bound_of(item)` gives a leaf's bound, and
// `enclosing(a, b)` must exist for two of those.
template <typename Bound, int Axes, typename BoundOf>
void build_tree(TreeNode<Bound>* nodes, Span<Keyed<Axes>> items, BoundOf bound_of, int depth = 0) {
    assert(items.count > 0 && items.count < UINT32_MAX / 2);
    if (items.count == 1) {
        *nodes = {bound_of(items.first->item), 0, items.first->item};
        return;
    }
    bool must_halve = items.count == 2 || depth >= MAX_TREE_DEPTH - 34;
    size_t split = must_halve ? 0 : partition_at_middle(items);
    if (split == 0 || split == items.count)
        split = items.count / 2;
    Span<Keyed<Axes>> first = {items.first, split}, second = {first.end(), items.count - split};
    build_tree(nodes + 1, first, bound_of, depth + 1);
    build_tree(nodes + 2 * split, second, bound_of, depth + 1);
    *nodes = {enclosing(nodes[1].bound, nodes[2 * split].bound), uint32_t(2 * split), 0};
}
