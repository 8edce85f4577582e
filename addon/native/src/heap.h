#pragma once

#include "memory.h"

// A binary heap. `precedes(a, b)` tells whether `a` is to come out before `b`.
template <typename T, typename Precedes> class Heap {
  public:
    Heap(size_t most, Precedes precedes) : items(allocate_unset<T>(most)), precedes(precedes) {}

    bool is_empty() const { return !count; }
    const T& top() const { return items[0]; }

    void push(T item) {
        size_t at = count++;
        for (; at && precedes(item, items[(at - 1) / 2]); at = (at - 1) / 2)
            items[at] = items[(at - 1) / 2];
        items[at] = item;
    }

    T pop() {
        T first = items[0], last = items[--count];
        size_t at = 0;
        for (size_t child; (child = 2 * at + 1) < count; at = child) {
            child += child + 1 < count && precedes(items[child + 1], items[child]);
            if (!precedes(items[child], last))
                break;
            items[at] = items[child];
        }
        items[at] = last;
        return first;
    }

  private:
    T* items;
    size_t count = 0;
    Precedes precedes;
};

template <typename T, typename Precedes> Heap<T, Precedes> heap_of(size_t most, Precedes precedes) { return {most, precedes}; }
