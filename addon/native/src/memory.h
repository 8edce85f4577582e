// Working memory for our kernels and meshoptimizer's, without the C++ runtime and its exceptions.
#pragma once

#include "allocator.h"

const ptrdiff_t OUT_OF_MEMORY = -1;

// Runs `work(context)` and then frees all that it allocated. If an allocation fails, the work is
// abandoned where it stands, so it must own nothing else, and the result is OUT_OF_MEMORY.
ptrdiff_t run_with_memory(ptrdiff_t (*work)(void*), void* context);

// The same for a function object. One that returns nothing gives 0.
template <typename Work> ptrdiff_t with_memory(Work work) {
    auto run = [](void* context) -> ptrdiff_t {
        Work& given = *static_cast<Work*>(context);
        if constexpr (__is_same(decltype(given()), void)) {
            given();
            return 0;
        } else
            return ptrdiff_t(given());
    };
    return run_with_memory(run, &work);
}

[[noreturn]] void abandon_work();

// Items that last until the enclosing `with_memory` returns.
template <typename T> T* allocate_unset(size_t count) {
    const size_t slack = alignof(T) > 16 ? alignof(T) - 1 : 0;
    return reinterpret_cast<T*>((uintptr_t(operator new(count * sizeof(T) + slack)) + slack) &
                                ~slack);
}

template <typename T> T* allocate(size_t count, int fill = 0) {
    return static_cast<T*>(memset(allocate_unset<T>(count), fill, count * sizeof(T)));
}

// Items of a number that is not known beforehand. They last until `clear`.
template <typename T> struct List : Span<T> {
    size_t room;

    T* extend(size_t added) {
        if (this->count + added > room) {
            size_t wanted = 2 * this->count + added;
            void* moved = reacquire(this->first, wanted * sizeof(T));
            if (!moved)
                abandon_work();
            this->first = static_cast<T*>(moved);
            room = wanted;
        }
        this->count += added;
        return this->end() - added;
    }

    void push(const T& item) { *extend(1) = item; }
    void clear() {
        release(this->first);
        *this = {};
    }
};
