// Memory that keeps within a limit: what would exceed it is mapped from a scratch file.
#pragma once

#include "kernel.h"

// Null if there is no room. The result is aligned as malloc's is.
void* acquire(size_t size, bool zeroed = false);
void* reacquire(void* memory, size_t size);
void release(void* memory);
