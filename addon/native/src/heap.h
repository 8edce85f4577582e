#pragma once

#include "memory.h"

// A binary heap. `precedes(a, b)` tells whether `a` is to come out before `b`.
template <typename T, typename Precedes> class Heap {
  public:
    Heap(size_t most, Precedes precedes) : items(allocate_unset<T>(most)), precedes(precedes) {}

    bool is_empty() const { return !count; }
    const T& top() const {
        assert(count > 0);
        return items[0];
    }

    void push(T item) { raise(item, count++); }

    // The gap sinks all the way before the last item fills it, which leaves no branch to
    // mispredict.
    T pop() {
        T first = top();
        size_t at = 0, last = --count;
        for (size_t child; (child = 2 * at + 1) < last; at = child) {
            child += precedes(items[child + 1], items[child]);
            items[at] = items[child];
        }
        raise(items[last], at);
        return first;
    }

  private:
    T* items;
    size_t count = 0;
    Precedes precedes;

    void raise(T item, size_t at) {
        for (; at && precedes(item, items[(at - 1) / 2]); at = (at - 1) / 2)
            items[at] = items[(at - 1) / 2];
        items[at] = item;
    }
};

template <typename T, typename Precedes> Heap<T, Precedes> heap_of(size_t most, Precedes precedes) {
    return {most, precedes};
}
