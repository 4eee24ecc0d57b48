// The memory that a kernel may touch. Every address on the card is an address of this process.
#pragma once

#include <cstddef>
#include <cstdint>

struct Range {
  uint64_t start = 0;
  uint64_t size = 0;

  bool holds(uint64_t address, uint64_t bytes) const {
    return address - start < size && bytes <= size - (address - start);
  }
};

// Global memory: what the host has allocated or pinned, and the variables of modules.
char* allocate(size_t bytes, bool is_pinned = false);
// Returns the number of bytes that were freed.
size_t release(uint64_t address);
// An empty range if the address is in no allocation.
Range allocation_at(uint64_t address);
// False for the host's memory, whether or not it is pinned.
bool is_on_card(uint64_t address);

// One block runs at a time, so one piece of shared memory serves them all.
constexpr size_t kSharedBytes = 48 << 10;
uint64_t shared_memory();
