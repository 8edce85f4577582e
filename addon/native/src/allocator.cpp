#include "allocator.h"

#include <stdio.h>

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

// Ask for huge pages for memory that is about to be filled, which saves most of its page faults. Only
// Linux has them for the asking.
KERNEL void kernel_prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] size_t size) {
#ifdef __linux__
    if (size >= 4 << 20) {
        size_t page = size_t(sysconf(_SC_PAGESIZE)), skipped = -uintptr_t(memory) % page;
        madvise(static_cast<char*>(memory) + skipped, (size - skipped) / page * page, MADV_HUGEPAGE);
    }
#endif
}

namespace {

const size_t WORTH_A_FILE = 256 << 10;
const size_t LARGE = 16 << 20; // such blocks may fill only half the limit, which leaves the busy ones in memory

struct alignas(16) Header {
    size_t size; // with this header
    bool is_mapped;
};

size_t limit = SIZE_MAX, in_memory;
char folder[4096];

#ifdef _WIN32

void* map_scratch_file(size_t size) {
    wchar_t wide[4096], path[MAX_PATH];
    if (!MultiByteToWideChar(CP_UTF8, 0, folder, -1, wide, 4096) || !GetTempFileNameW(wide, L"pgo", 0, path))
        return nullptr;
    HANDLE file = CreateFileW(path, GENERIC_READ | GENERIC_WRITE, 0, nullptr, OPEN_EXISTING,
                              FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, nullptr);
    if (file == INVALID_HANDLE_VALUE)
        return nullptr;
    HANDLE mapping = CreateFileMappingW(file, nullptr, PAGE_READWRITE, DWORD(size >> 32), DWORD(size), nullptr);
    void* view = mapping ? MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, size) : nullptr;
    if (mapping)
        CloseHandle(mapping);
    CloseHandle(file);
    return view;
}

void unmap(void* view, size_t) { UnmapViewOfFile(view); }

#else

// Writing the zeros makes a full disk a failure here, and not a crash when a page is first touched.
bool fill(int file, size_t size) {
    static char zeros[1 << 20];
    for (ssize_t written; size; size -= written)
        if ((written = write(file, zeros, lower(size, sizeof(zeros)))) <= 0)
            return false;
    return true;
}

void* map_scratch_file(size_t size) {
    char path[sizeof(folder) + 32];
    snprintf(path, sizeof(path), "%s/.pgeo-XXXXXX", folder);
    int file = mkstemp(path);
    if (file < 0)
        return nullptr;
    unlink(path);
    void* view = fill(file, size) ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
    close(file);
    return view == MAP_FAILED ? nullptr : view;
}

void unmap(void* view, size_t size) { munmap(view, size); }

#endif

void* from_heap(size_t size, bool zeroed) {
    void* memory = zeroed ? calloc(size, 1) : malloc(size);
    if (memory)
        kernel_prefer_huge_pages(memory, size);
    return memory;
}

Header* header_of(void* memory) { return static_cast<Header*>(memory) - 1; }

} // namespace

void* acquire(size_t size, bool zeroed) {
    if (size > SIZE_MAX / 2)
        return nullptr;
    size += sizeof(Header);
    size_t total = __atomic_add_fetch(&in_memory, size, __ATOMIC_RELAXED);
    bool is_mapped = size >= WORTH_A_FILE && total > (size < LARGE ? limit : limit / 2);
    Header* header = static_cast<Header*>(is_mapped ? map_scratch_file(size) : from_heap(size, zeroed));
    if (is_mapped || !header)
        __atomic_sub_fetch(&in_memory, size, __ATOMIC_RELAXED);
    if (!header)
        return nullptr;
    *header = {size, is_mapped};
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
        return unmap(header, header->size);
    __atomic_sub_fetch(&in_memory, header->size, __ATOMIC_RELAXED);
    free(header);
}

// For the whole process. `path` is the folder for the scratch files, and `bytes` is 0 for no limit.
KERNEL void kernel_limit_memory(size_t bytes, const char* path, size_t length) {
    snprintf(folder, sizeof(folder), "%.*s", int(length), path);
    limit = bytes ? bytes : SIZE_MAX;
}

// The same allocator as numpy's PyDataMem_Handler (NEP 49).
KERNEL const void* kernel_numpy_handler() {
    static const struct {
        char name[127] = "meshopt_gltf";
        uint8_t version = 1;
        void* context = nullptr;
        void* (*malloc)(void*, size_t) = [](void*, size_t size) { return acquire(size); };
        void* (*calloc)(void*, size_t, size_t) = [](void*, size_t count, size_t size) { return acquire(count * size, true); };
        void* (*realloc)(void*, void*, size_t) = [](void*, void* memory, size_t size) { return reacquire(memory, size); };
        void (*free)(void*, void*, size_t) = [](void*, void* memory, size_t) { release(memory); };
    } handler;
    return &handler;
}

// The handler's capsule keeps only a pointer to its name, and arrays may outlive the Python modules.
KERNEL const char* kernel_capsule_name() { return "mem_handler"; }
