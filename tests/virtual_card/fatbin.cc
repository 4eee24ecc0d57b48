#include "fatbin.h"

#include <cstring>
#include <optional>

#include "fault.h"

namespace {

constexpr uint32_t kMagic = 0xBA55ED50;
constexpr uint16_t kPtx = 1, kCubin = 2;
constexpr uint64_t kCompressed = 0x2000;

struct ContainerHeader {
  uint32_t magic;
  uint16_t version, header_size;
  uint64_t size;
};

struct Entry {
  uint16_t kind, version;
  uint32_t header_size;
  uint64_t size;
  uint32_t compressed_size, unused[2], architecture, name[2];
  uint64_t flags;

  const char* payload() const { return reinterpret_cast<const char*>(this) + header_size; }
};

// An LZ4 block is a run of pairs: some bytes to copy, then a stretch of the output to repeat.
std::string decompress(const uint8_t* at, size_t size) {
  const uint8_t* end = at + size;
  auto length = [&](size_t total) {
    for (bool more = total == 15; more; more = *at++ == 255) total += *at;
    return total;
  };
  std::string output;
  while (at < end) {
    int token = *at++;
    size_t literals = length(token >> 4);
    output.append(reinterpret_cast<const char*>(at), literals);
    at += literals;
    if (at >= end) break;
    size_t distance = at[0] | at[1] << 8;
    at += 2;
    for (size_t left = length(token & 15) + 4; left; left--) {
      output.push_back(output[output.size() - distance]);
    }
  }
  return output;
}

std::string content(const Entry& entry) {
  if (!(entry.flags & kCompressed)) return std::string(entry.payload(), entry.size);
  return decompress(reinterpret_cast<const uint8_t*>(entry.payload()), entry.compressed_size);
}

// A real driver runs the cubin, and not the PTX. So it must be one that supports that cubin.
void require_support(const Entry& cubin) {
  uint32_t made_by;  // The version in its ELF header: 101 for CUDA 10.1.
  std::memcpy(&made_by, content(cubin).data() + 20, sizeof made_by);
  uint32_t driver = driver_version() / 1000 * 10 + driver_version() % 1000 / 10;
  bool same_family = driver >= 110 && driver / 10 == made_by / 10;
  if (made_by > driver && !same_family) fault("a cubin is from a newer CUDA than the driver");
}

std::string ptx_for(const char* container, int capability) {
  auto* header = reinterpret_cast<const ContainerHeader*>(container);
  const Entry *ptx = nullptr, *cubin = nullptr;
  const char* first = container + header->header_size;
  for (const char* at = first; at < first + header->size;) {
    auto* entry = reinterpret_cast<const Entry*>(at);
    at = entry->payload() + entry->size;
    if (int(entry->architecture) > capability) continue;
    if (entry->kind != kPtx && entry->kind != kCubin) continue;
    const Entry*& best = entry->kind == kPtx ? ptx : cubin;
    if (!best || entry->architecture > best->architecture) best = entry;
  }
  if (!ptx) fault("no kernel image: a module has no PTX for capability ", capability);
  if (cubin) require_support(*cubin);
  return content(*ptx);
}

}  // namespace

bool is_fat_binary(const char* image) { return !std::memcmp(image, &kMagic, sizeof kMagic); }

Module& module_in(const char* container, const Card& card) {
  static auto& modules = *new std::map<std::pair<const char*, int>, Module*>;
  Module*& module = modules[{container, card.number}];
  if (!module) module = read_module(ptx_for(container, card.capability), card.capability);
  return *module;
}
