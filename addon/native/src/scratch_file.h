// Memory that is mapped from a file of its own, which the system deletes even if the process is
// killed.
#pragma once

#include "kernel.h"

struct ScratchFile {
    void* view;     // of zeros, or null if the file could not be made
    int32_t handle; // where the system needs one to be kept
};

// Choose the folder for the files that are mapped from now on. `path` is absolute and has `size`
// bytes without a terminator. On Windows it is UTF-16 in the extended-length form, which MAX_PATH
// does not limit.
void set_scratch_folder(const void* path, size_t size);

ScratchFile map_scratch_file(size_t size);
void unmap_scratch_file(ScratchFile file, size_t size);
