#include "memory.h"

#include <sys/mman.h>

#include <cstring>
#include <map>
#include <set>

#include "fault.h"

namespace {

constexpr size_t kAlignment = 256;

// Never destroyed, since TensorFlow's threads still free memory while the process exits.
auto& sizes = *new std::map<uint64_t, size_t>;
auto& pinned = *new std::set<uint64_t>;

}  // namespace

char* allocate(size_t bytes, bool is_pinned) {
  // The spare room keeps the byte after one allocation from being the first of another.
  void* memory = std::aligned_alloc(kAlignment, (bytes / kAlignment + 1) * kAlignment);
  if (!memory) fault("the host has no room for ", bytes, " bytes");
  sizes[reinterpret_cast<uint64_t>(memory)] = bytes;
  if (is_pinned) pinned.insert(reinterpret_cast<uint64_t>(memory));
  return static_cast<char*>(memory);
}

size_t release(uint64_t address) {
  if (!address) return 0;
  auto entry = sizes.extract(address);
  if (!entry) fault("freeing memory that was not allocated");
  pinned.erase(address);
  std::free(reinterpret_cast<void*>(address));
  return entry.mapped();
}

Range allocation_at(uint64_t address) {
  auto next = sizes.upper_bound(address);
  if (next == sizes.begin()) return {};
  Range range{std::prev(next)->first, std::prev(next)->second};
  return range.holds(address, 1) ? range : Range{};
}

bool is_on_card(uint64_t address) {
  Range range = allocation_at(address);
  return range.size && !pinned.contains(range.start);
}

uint64_t shared_memory() {
  // It lies below 4 GB, because PTX keeps shared addresses in 32-bit registers.
  static void* memory = mmap(nullptr, kSharedBytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
  return reinterpret_cast<uint64_t>(memory);
}
