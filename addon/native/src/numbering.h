// A hash table that numbers things in order of first appearance. The things stay with the caller.
#pragma once

#include "memory.h"

const uint32_t NONE = ~0u;

inline uint64_t mixed(uint64_t hash, uint32_t word) {
    return (hash + word) * 0x9e3779b97f4a7c15ull;
}

inline uint64_t hash_bytes(const void* bytes, size_t size, uint64_t hash = 0) {
    for (size_t at = 0; at + 4 <= size; at += 4) {
        uint32_t word;
        memcpy(&word, static_cast<const char*>(bytes) + at, 4);
        hash = mixed(hash, word);
    }
    for (size_t at = size - size % 4; at < size; ++at)
        hash = mixed(hash, static_cast<const uint8_t*>(bytes)[at]);
    return hash;
}

class Numbering {
  public:
    explicit Numbering(size_t most)
        : bits(64 - __builtin_clzll(most + most / 2 + 1)),
          slots(allocate<uint32_t>(size_t(1) << bits, 0xff)) {}

    // The number of an earlier thing for which `is_same(number)` holds, or else `fresh`, which is
    // noted.
    template <typename Same> uint32_t find(uint64_t hash, uint32_t fresh, Same is_same) {
        size_t slot = hash >> (64 - bits), mask = (size_t(1) << bits) - 1;
        for (; slots[slot] != NONE; slot = (slot + 1) & mask)
            if (is_same(slots[slot]))
                return slots[slot];
        return slots[slot] = fresh;
    }

  private:
    int bits;
    uint32_t* slots;
};
