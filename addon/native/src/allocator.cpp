#include "allocator.h"

#include "scratch_file.h"

#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace {

// The values of Linux's `madvise`, the only one that has them. Older kernels ignore the last.
enum Advice { DISCARD = 4, HUGE_PAGES = 14, POPULATE = 23 };

// Advise the system about a block's whole pages, if it is large enough for that to pay.
void advise([[maybe_unused]] void* memory, [[maybe_unused]] size_t size,
            [[maybe_unused]] Advice advice) {
#ifdef __linux__
    if (size >= size_t(advice == DISCARD ? 1 : 4) << 20) {
        size_t page = size_t(sysconf(_SC_PAGESIZE)), skipped = -uintptr_t(memory) % page;
        madvise(static_cast<char*>(memory) + skipped, (size - skipped) / page * page, advice);
    }
#endif
}

const size_t WORTH_A_FILE = 256 << 10;
// Blocks of this size may fill only half the limit, which leaves the busy ones in memory.
const size_t LARGE = 16 << 20;

struct alignas(16) Header {
    size_t size; // with this header
    bool is_mapped;
    int32_t handle; // of its scratch file
};

size_t limit = SIZE_MAX, in_memory;
bool is_tight; // whether so much of the limit has been used that the heap must not hoard

void* from_heap(size_t size, bool zeroed) {
    void* memory = zeroed ? calloc(size, 1) : malloc(size);
    if (memory)
        advise(memory, size, HUGE_PAGES);
    return memory;
}

Header* header_of(void* memory) { return static_cast<Header*>(memory) - 1; }

} // namespace

void* acquire(size_t size, bool zeroed) {
    if (size > SIZE_MAX / 2)
        return nullptr;
    size += sizeof(Header);
    size_t total = __atomic_add_fetch(&in_memory, size, __ATOMIC_RELAXED);
    size_t most = __atomic_load_n(&limit, __ATOMIC_RELAXED);
    if (total > most / 4)
        __atomic_store_n(&is_tight, true, __ATOMIC_RELAXED);
    bool is_mapped = size >= WORTH_A_FILE && total > (size < LARGE ? most : most / 2);
    ScratchFile file = is_mapped ? map_scratch_file(size) : ScratchFile{};
    Header* header = static_cast<Header*>(is_mapped ? file.view : from_heap(size, zeroed));
    if (is_mapped || !header)
        __atomic_sub_fetch(&in_memory, size, __ATOMIC_RELAXED);
    if (!header)
        return nullptr;
    *header = {size, is_mapped, file.handle};
    return header + 1;
}

void* reacquire(void* memory, size_t size) {
    void* moved = acquire(size);
    if (moved && memory) {
        memcpy(moved, memory, lower(size, header_of(memory)->size - sizeof(Header)));
        release(memory);
    }
    return moved;
}

void release(void* memory) {
    if (!memory)
        return;
    Header* header = header_of(memory);
    if (header->is_mapped)
        return unmap_scratch_file({header, header->handle}, header->size);
    __atomic_sub_fetch(&in_memory, header->size, __ATOMIC_RELAXED);
    // glibc keeps freed blocks of up to 32 MB, in a heap for each thread, where they still count.
    if (__atomic_load_n(&is_tight, __ATOMIC_RELAXED))
        advise(header, header->size, DISCARD);
    free(header);
}

// Map the pages of memory that is about to be filled, all at once. Its contents stay as they are.
KERNEL void kernel_prepare_to_fill(void* memory, size_t size) {
    advise(memory, size, HUGE_PAGES);
    advise(memory, size, POPULATE);
}

// Set the limit for the whole process, or lift it if `bytes` is 0. `folder` is as
// `set_scratch_folder` takes it, and may be empty only without a limit.
KERNEL void kernel_limit_memory(size_t bytes, const void* folder, size_t size) {
    assert(size || !bytes);
    set_scratch_folder(folder, size);
    __atomic_store_n(&limit, bytes ? bytes : SIZE_MAX, __ATOMIC_RELAXED);
    __atomic_store_n(&is_tight, false, __ATOMIC_RELAXED);
}

// Return the same allocator as numpy's PyDataMem_Handler (NEP 49).
KERNEL const void* kernel_numpy_handler() {
    static const struct {
        char name[127] = "meshopt_gltf";
        uint8_t version = 1;
        void* context = nullptr;
        void* (*malloc)(void*, size_t) = [](void*, size_t size) { return acquire(size); };
        void* (*calloc)(void*, size_t, size_t) = [](void*, size_t count, size_t size) {
            return __builtin_mul_overflow(count, size, &size) ? nullptr : acquire(size, true);
        };
        void* (*realloc)(void*, void*, size_t) = [](void*, void* memory, size_t size) {
            return reacquire(memory, size);
        };
        void (*free)(void*, void*, size_t) = [](void*, void* memory, size_t) { release(memory); };
    } handler;
    return &handler;
}

// Return the name for the handler's capsule. That keeps only a pointer to it, and arrays may
// outlive the Python modules.
KERNEL const char* kernel_capsule_name() { return "mem_handler"; }
