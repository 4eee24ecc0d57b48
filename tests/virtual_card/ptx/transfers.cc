// Moves between registers and memory. Every address is checked before it is used.
#include <algorithm>

#include "step.h"

namespace {

// The part of memory that the instruction may touch and that has the address, or else nothing.
Range range_for(const Step& step, uint64_t address) {
  WarpState& warp = step.warp;
  if (step.has(Flag::shared)) return warp.shared;
  if (step.has(Flag::local)) return warp.stack;
  if (step.has(Flag::param)) return warp.arguments.holds(address, 1) ? warp.arguments : warp.stack;
  // An address with no such word in the instruction can be of any kind.
  if (!step.has(Flag::global)) {
    for (Range range : {warp.shared, warp.stack}) {
      if (range.holds(address, 1)) return range;
    }
  }
  if (!warp.recent_allocation.holds(address, 1)) warp.recent_allocation = allocation_at(address);
  return warp.recent_allocation;
}

// Calls work(lane, pointer) with the address in that operand, for one lane after another.
template <class T, class Work>
void for_each_address(const Step& step, size_t operand, size_t count, Work work) {
  const uint64_t* bases = step.operand(operand);
  uint64_t offset = step.instruction.operands[operand].offset, bytes = count * sizeof(T);
  uint64_t significant = step.has(Flag::shared) ? UINT32_MAX : UINT64_MAX;
  Range range;
  for (Mask rest = step.lanes; rest; rest &= rest - 1) {
    int lane = std::countr_zero(rest);
    uint64_t address = (bases[lane] + offset) & significant;
    if (address & (bytes - 1)) step.fail("misaligned");
    if (!range.holds(address, bytes)) {
      range = range_for(step, address);
      if (!range.holds(address, bytes)) step.fail("out of bounds:");
    }
    work(lane, reinterpret_cast<T*>(address));
  }
}

std::array<uint64_t*, 4> vector_operand(const Step& step, size_t operand) {
  std::array<uint64_t*, 4> parts{};
  for (size_t i = 0; i < step.parts(operand); i++) parts[i] = step.operand(operand, i);
  return parts;
}

void load(const Step& step) {
  with_integer(step.type(), [&]<class T>(T) {
    size_t count = step.parts(0);
    auto results = vector_operand(step, 0);
    for_each_address<T>(step, 1, count, [&](int lane, T* memory) {
      for (size_t i = 0; i < count; i++) results[i][lane] = memory[i];
    });
  });
}

void store(const Step& step) {
  with_integer(step.type(), [&]<class T>(T) {
    size_t count = step.parts(1);
    auto values = vector_operand(step, 1);
    for_each_address<T>(step, 0, count, [&](int lane, T* memory) {
      for (size_t i = 0; i < count; i++) memory[i] = values[i][lane];
    });
  });
}

template <class T>
T combined(const Step& step, T old, int lane) {
  T value = step.operand(2)[lane];
  if (step.type().kind == 'f') {
    auto read = [](T bits) { return flushed(from_bits<float>(bits), true); };
    return to_bits(flushed(read(old) + read(value), true));
  }
  if (step.has(Flag::add)) return old + value;
  if (step.has(Flag::cas)) return old == value ? T(step.operand(3)[lane]) : old;
  if (step.has(Flag::exch)) return value;
  if (step.has(Flag::inc)) return old >= value ? 0 : old + 1;
  if (step.has(Flag::min)) return std::min(old, value);
  if (step.has(Flag::max)) return std::max(old, value);
  if (step.has(Flag::and_)) return old & value;
  if (step.has(Flag::or_)) return old | value;
  if (step.has(Flag::xor_)) return old ^ value;
  step.unsupported();
}

void atomic(const Step& step) {
  with_integer(step.type(), [&]<class T>(T) {
    for_each_address<T>(step, 1, 1, [&](int lane, T* memory) {
      T old = *memory;
      *memory = combined(step, old, lane);
      step.operand(0)[lane] = old;
    });
  });
}

// It also splits a register into a vector of narrower ones, or joins them.
void move(const Step& step) {
  size_t count = std::max(step.parts(0), step.parts(1));
  if (count == 1) return step.compute<uint64_t>([](uint64_t a) { return a; });
  int width = step.type().bits / count;
  uint64_t ones = (uint64_t(1) << width) - 1;
  step.each([&](int lane) {
    uint64_t whole = 0;
    for (size_t i = 0; i < step.parts(1); i++) {
      uint64_t part = step.operand(1, i)[lane];
      whole |= step.parts(1) > 1 ? (part & ones) << i * width : part;
    }
    for (size_t i = 0; i < step.parts(0); i++) step.operand(0, i)[lane] = whole >> i * width;
  });
}

// An address is the same in every space, but a shared one can come from a 32-bit register.
void convert_address(const Step& step) {
  uint64_t significant = step.has(Flag::shared) ? UINT32_MAX : UINT64_MAX;
  step.compute<uint64_t>([=](uint64_t a) { return a & significant; });
}

}  // namespace

const Operations kTransfers = {
    {"ld", load},
    {"st", store},
    {"atom", atomic},
    {"mov", move},
    {"cvta", convert_address},
    {"membar", [](const Step&) {}},
};
