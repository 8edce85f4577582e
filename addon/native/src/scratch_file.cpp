#include "scratch_file.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace {

#ifdef _WIN32
using Letter = wchar_t;
const size_t LONGEST_PATH = 32768;
const Letter NAME[] = L"\\.pgeo-XXXXXXXXXXXXXXXX";
#else
using Letter = char;
const size_t LONGEST_PATH = PATH_MAX;
const Letter NAME[] = "/.pgeo-XXXXXX";
#endif

// The path that each file's is made from. One job may set it while the threads of another allocate.
struct {
    Letter path[LONGEST_PATH];
    size_t length; // 0 if there is no folder, or its path leaves no room for a name
    bool is_locked;

    template <typename Work> void locked(Work work) {
        while (__atomic_test_and_set(&is_locked, __ATOMIC_ACQUIRE))
            continue;
        work();
        __atomic_clear(&is_locked, __ATOMIC_RELEASE);
    }
} pattern;

// Returns the length of the path.
size_t copy_pattern(Letter* path) {
    size_t length = 0;
    pattern.locked([&] {
        length = pattern.length;
        memcpy(path, pattern.path, (length + 1) * sizeof(Letter));
    });
    return length;
}

#ifdef _WIN32

// GetTempFileName takes no folder of more than MAX_PATH - 14 letters, so the names are our own.
// Another machine may have taken one on a network share, and then the next is tried.
HANDLE create_file() {
    static uint32_t count;
    Letter path[LONGEST_PATH];
    size_t length = copy_pattern(path);
    HANDLE file = INVALID_HANDLE_VALUE;
    for (int tries = 0; length && tries < 16 && file == INVALID_HANDLE_VALUE; ++tries) {
        uint64_t process = GetCurrentProcessId() ^ GetTickCount() << 16;
        uint64_t number = process << 32 | __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED);
        for (size_t digit = 0; digit < 16; ++digit)
            path[length - 1 - digit] = L"0123456789abcdef"[number >> 4 * digit & 15];
        file = CreateFileW(path, GENERIC_READ | GENERIC_WRITE, 0, nullptr, CREATE_NEW,
                           FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, nullptr);
    }
    return file;
}

#else

// Writing the zeros makes a full disk a failure here, and not a crash when a page is first touched.
bool fill(int file, size_t size) {
    static char zeros[1 << 20];
    while (size) {
        ssize_t written = write(file, zeros, lower(size, sizeof(zeros)));
        if (written > 0)
            size -= written;
        else if (!written || errno != EINTR)
            return false;
    }
    return true;
}

#endif

} // namespace

void set_scratch_folder(const void* path, size_t size) {
    assert(size % sizeof(Letter) == 0);
    pattern.locked([&] {
        pattern.length = 0;
        if (!size || size + sizeof(NAME) > sizeof(pattern.path))
            return;
        memcpy(pattern.path, path, size);
        memcpy(pattern.path + size / sizeof(Letter), NAME, sizeof(NAME));
        pattern.length = (size + sizeof(NAME)) / sizeof(Letter) - 1;
    });
}

#ifdef _WIN32

// Closing the file deletes it, so it stays open for as long as it is mapped. Making the mapping
// extends the file, and fails if the disk is full. A handle has only 32 significant bits.
ScratchFile map_scratch_file(size_t size) {
    HANDLE file = create_file();
    if (file == INVALID_HANDLE_VALUE)
        return {};
    HANDLE mapping =
        CreateFileMappingW(file, nullptr, PAGE_READWRITE, DWORD(size >> 32), DWORD(size), nullptr);
    void* view = mapping ? MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, size) : nullptr;
    if (mapping)
        CloseHandle(mapping);
    if (!view)
        CloseHandle(file);
    return {view, HandleToLong(file)};
}

void unmap_scratch_file(ScratchFile file, size_t) {
    UnmapViewOfFile(file.view);
    CloseHandle(LongToHandle(file.handle));
}

#else

ScratchFile map_scratch_file(size_t size) {
    Letter path[LONGEST_PATH];
    int file = copy_pattern(path) ? mkostemp(path, O_CLOEXEC) : -1;
    if (file < 0)
        return {};
    unlink(path);
    void* view = fill(file, size) ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                                  : MAP_FAILED;
    close(file);
    return {view == MAP_FAILED ? nullptr : view, 0};
}

void unmap_scratch_file(ScratchFile file, size_t size) { munmap(file.view, size); }

#endif
