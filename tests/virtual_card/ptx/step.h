// One instruction, as one warp runs it. This is all that an operation gets to see.
#pragma once

#include <bit>
#include <cfenv>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "../fault.h"
#include "../memory.h"
#include "program.h"

// What a warp has besides its registers.
struct WarpState {
  Mask carry = 0;
  Range shared, arguments, stack;
  Range recent_allocation;  // Only a shortcut for finding the next one.
};

// The low bits of a register, as a T.
template <class T>
T from_bits(uint64_t bits) {
  if constexpr (std::is_integral_v<T>) {
    return T(bits);
  } else if constexpr (sizeof(T) == 8) {
    return std::bit_cast<T>(bits);
  } else {
    return std::bit_cast<T>(std::conditional_t<sizeof(T) == 4, uint32_t, uint16_t>(bits));
  }
}

template <class T>
uint64_t to_bits(T value) {
  if constexpr (std::is_integral_v<T>) {
    return value;
  } else if constexpr (sizeof(T) == 8) {
    return std::bit_cast<uint64_t>(value);
  } else {
    return std::bit_cast<std::conditional_t<sizeof(T) == 4, uint32_t, uint16_t>>(value);
  }
}

template <class Work>
void for_each_lane(Mask lanes, Work work) {
  if (lanes == ~Mask(0)) {
    // The compiler turns this common case into vector instructions.
#pragma GCC ivdep
    for (int lane = 0; lane < kWarpSize; lane++) work(lane);
  } else {
    for (; lanes; lanes &= lanes - 1) work(std::countr_zero(lanes));
  }
}

// Calls `work` with a zero of the C++ integer type that matches `type`.
template <class Work>
void with_integer(Type type, Work work) {
  bool is_signed = type.kind == 's';
  switch (type.bits) {
    case 8: return is_signed ? work(int8_t()) : work(uint8_t());
    case 16: return is_signed ? work(int16_t()) : work(uint16_t());
    case 32: return is_signed ? work(int32_t()) : work(uint32_t());
    default: return is_signed ? work(int64_t()) : work(uint64_t());
  }
}

// With .ftz, a float32 that is too small to be normal counts as zero.
template <class T>
T flushed(T value, bool ftz) {
  if constexpr (std::is_same_v<T, float>) {
    return ftz && std::fabs(value) < 0x1p-126f ? std::copysign(0.f, value) : value;
  } else {
    return value;
  }
}

// Has the CPU round as the instruction asks, for as long as it lives.
class Rounding {
 public:
  explicit Rounding(const Instruction& instruction)
      : mode_(instruction.has(Flag::rz)   ? FE_TOWARDZERO
              : instruction.has(Flag::rm) ? FE_DOWNWARD
              : instruction.has(Flag::rp) ? FE_UPWARD
                                          : FE_TONEAREST) {
    if (mode_ != FE_TONEAREST) std::fesetround(mode_);
  }
  ~Rounding() {
    if (mode_ != FE_TONEAREST) std::fesetround(FE_TONEAREST);
  }

 private:
  int mode_;
};

struct Step {
  const Instruction& instruction;
  Function& function;
  Lanes* registers;
  Mask lanes;
  WarpState& warp;

  bool has(Flag flag) const { return instruction.has(flag); }
  Type type() const { return instruction.type; }
  size_t parts(size_t operand) const { return instruction.operands[operand].slots.size(); }

  uint64_t* slot(Slot slot) const {
    return (slot < 0 ? function.constants[~slot] : registers[slot]).data();
  }

  // An operand's value in each lane. The result is operand 0.
  uint64_t* operand(size_t index, size_t part = 0) const {
    return slot(instruction.operands[index].slots[part]);
  }

  // Those of `lanes` in which a predicate holds.
  Mask where(const Operand& predicate) const {
    const uint64_t* values = slot(predicate.slots[0]);
    Mask set = 0;
    for (int lane = 0; lane < kWarpSize; lane++) set |= Mask(values[lane] & 1) << lane;
    return lanes & (predicate.negated ? ~set : set);
  }

  template <class Work>
  void each(Work work) const {
    for_each_lane(lanes, work);
  }

  // Sets the result to formula(a), formula(a, b) or formula(a, b, c), with each operand as a T.
  template <class T, class Formula>
  void compute(Formula formula) const {
    size_t last = instruction.operands.size() - 1;
    uint64_t* result = operand(0);
    const uint64_t* a = operand(1);
    const uint64_t* b = operand(std::min<size_t>(2, last));
    const uint64_t* c = operand(std::min<size_t>(3, last));
    bool ftz = has(Flag::ftz);
    each([=](int lane) {
      auto read = [=](const uint64_t* from) { return flushed(from_bits<T>(from[lane]), ftz); };
      if constexpr (std::is_invocable_v<Formula, T>) {
        result[lane] = to_bits(flushed(formula(read(a)), ftz));
      } else if constexpr (std::is_invocable_v<Formula, T, T>) {
        result[lane] = to_bits(flushed(formula(read(a), read(b)), ftz));
      } else {
        result[lane] = to_bits(flushed(formula(read(a), read(b), read(c)), ftz));
      }
    });
  }

  template <class Formula>
  void on_integers(Formula formula) const {
    if (has(Flag::sat)) unsupported();
    with_integer(type(), [&](auto zero) { compute<decltype(zero)>(formula); });
  }

  template <class Formula>
  void on_reals(Formula formula) const {
    if (has(Flag::sat)) unsupported();
    Rounding rounding(instruction);
    type().bits == 32 ? compute<float>(formula) : compute<double>(formula);
  }

  template <class Formula>
  void on_numbers(Formula formula) const {
    type().kind == 'f' ? on_reals(formula) : on_integers(formula);
  }

  [[noreturn]] void fail(const char* why) const {
    fault(why, " ", instruction.text, " in ", function.name);
  }
  [[noreturn]] void unsupported() const { fail("cannot run"); }
};

// By the first part of an instruction's name. Each table is in the file of its own name.
using Operations = std::map<Word, Operation>;
extern const Operations kArithmetic, kBitwise, kTransfers, kExchanges;
