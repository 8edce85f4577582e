// meshoptimizer allocates with these two. Defining them keeps the C++ runtime out of the library.
#include <stdlib.h>

void* operator new(size_t size) {
    void* block = malloc(size ? size : 1);
    if (!block)
        abort();
    return block;
}

void operator delete(void* block) noexcept { free(block); }
