// Choose the nodes of a level-of-detail graph to open.
#include "heap.h"

namespace {

struct Link {
    uint32_t parent, child;
};

struct Node {
    double priority;
    uint32_t height, closed_parents;
};

bool precedes(const Node* nodes, uint32_t a, uint32_t b) {
    if (nodes[a].priority != nodes[b].priority)
        return nodes[a].priority > nodes[b].priority;
    return nodes[a].height != nodes[b].height ? nodes[a].height > nodes[b].height : a < b;
}

// Raise each parent to its children's priority. Links that come children first need one pass.
bool settle(Node* nodes, size_t count, Span<const Link> links) {
    for (bool changed = true; changed;) {
        changed = false;
        for (Link link : links) {
            assert(link.parent < count && link.child < count);
            Node &parent = nodes[link.parent], &child = nodes[link.child];
            changed |= parent.priority < child.priority || parent.height <= child.height;
            parent.priority = upper(parent.priority, child.priority);
            parent.height = upper(parent.height, child.height + 1);
            if (parent.height > count)
                return false;
        }
    }
    return true;
}

} // namespace

// Open the nodes of infinite priority, and then in order of priority each one whose parents are
// open and whose cost still fits the budget. A parent has at least its children's priority, and
// minus infinity is never opened. Returns 0 if the links form a cycle.
//
// The links are between the `count` nodes, and no priority is NaN.
KERNEL ptrdiff_t kernel_open_nodes(uint8_t* is_open, const double* priorities, const double* costs,
                                   size_t count, const Link* first_link, size_t link_count,
                                   const double* budget) {
    assert(count < UINT32_MAX && link_count < UINT32_MAX);
    return with_memory([&] {
        Span<const Link> links = {first_link, link_count};
        Node* nodes = allocate<Node>(count);
        for (size_t i = 0; i < count; ++i) {
            assert(!isnan(priorities[i]));
            nodes[i].priority = priorities[i];
        }
        if (!settle(nodes, count, links))
            return 0;

        double spent = 0;
        for (size_t i = 0; i < count; ++i)
            spent += (is_open[i] = nodes[i].priority == INFINITY) ? costs[i] : 0;
        auto is_wanted = [&](size_t node) {
            return !is_open[node] && nodes[node].priority > -INFINITY;
        };

        // For each closed node, a list of the links to its wanted children. They count from 1.
        uint32_t *heads = allocate<uint32_t>(count), *nexts = allocate<uint32_t>(link_count);
        for (size_t i = 0; i < link_count; ++i)
            if (Link link = first_link[i]; !is_open[link.parent] && is_wanted(link.child)) {
                nodes[link.child].closed_parents++;
                nexts[i] = heads[link.parent];
                heads[link.parent] = i + 1;
            }

        // The nodes whose parents are all open, with the next one to open on top.
        auto frontier =
            heap_of<uint32_t>(count, [=](uint32_t a, uint32_t b) { return precedes(nodes, a, b); });
        for (size_t i = 0; i < count; ++i)
            if (is_wanted(i) && !nodes[i].closed_parents)
                frontier.push(i);
        for (double left = *budget - spent; !frontier.is_empty();)
            if (uint32_t node = frontier.pop(); (is_open[node] = costs[node] <= left)) {
                left -= costs[node];
                for (uint32_t link = heads[node]; link; link = nexts[link - 1])
                    if (uint32_t child = first_link[link - 1].child; !--nodes[child].closed_parents)
                        frontier.push(child);
            }
        return 1;
    });
}
