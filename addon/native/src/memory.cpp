#include "memory.h"

#include <setjmp.h>

namespace {

// Most allocations are small and short-lived, so they are cut from blocks of at least this size.
const size_t BLOCK_SIZE = 64 << 10;

// The address sanitizer sees an overrun only of an allocation that has a block to itself.
#ifdef __SANITIZE_ADDRESS__
const bool IS_SANITIZED = true;
#else
const bool IS_SANITIZED = false;
#endif

struct alignas(16) Block {
    Block* previous;
};

struct Scope {
    jmp_buf escape;
    Block* volatile last;
    char *next, *end; // what is free in the block that is being cut up
};

thread_local Scope* current;

char* new_block(size_t size) {
    Block* block =
        size < SIZE_MAX / 2 ? static_cast<Block*>(acquire(sizeof(Block) + size)) : nullptr;
    if (!block)
        abandon_work();
    block->previous = current->last;
    current->last = block;
    return reinterpret_cast<char*>(block + 1);
}

} // namespace

// meshoptimizer allocates through this too, so its calls that do are made within `with_memory`.
void* operator new(size_t size) {
    assert(current && "allocation is only possible within with_memory");
    if (size > BLOCK_SIZE / 4 || IS_SANITIZED)
        return new_block(size);
    Scope& scope = *current;
    size = (size | 15) + 1;
    if (size > size_t(scope.end - scope.next)) {
        scope.next = new_block(BLOCK_SIZE);
        scope.end = scope.next + BLOCK_SIZE;
    }
    return (scope.next += size) - size;
}

void operator delete(void*) noexcept {}
void operator delete(void*, size_t) noexcept {}

void abandon_work() { longjmp(current->escape, 1); }

ptrdiff_t run_with_memory(ptrdiff_t (*work)(void*), void* context) {
    Scope scope = {}, *outer = current;
    volatile ptrdiff_t result = OUT_OF_MEMORY;
    current = &scope;
    if (!setjmp(scope.escape))
        result = work(context);
    while (Block* block = scope.last) {
        scope.last = block->previous;
        release(block);
    }
    current = outer;
    return result;
}
