// Logic, shifts, and the instructions that pick bits or bytes.
#include <algorithm>

#include "step.h"

namespace {

uint64_t low_bits(uint64_t value, int count) {
  return count >= 64 ? value : value & ((uint64_t(1) << count) - 1);
}

// A count is always 32 bits wide, and may be larger than the type.
void shift_left(const Step& step) {
  step.compute<uint64_t>([](uint64_t a, uint32_t by) { return by < 64 ? a << by : 0; });
}

void shift_right(const Step& step) {
  with_integer(step.type(), [&]<class T>(T) {
    step.compute<uint64_t>([](uint64_t a, uint32_t by) {
      return by < 8 * sizeof(T) ? T(T(a) >> by) : T(T(a) < 0 ? -1 : 0);
    });
  });
}

void extract_field(const Step& step) {
  int width = step.type().bits;
  bool is_signed = step.type().kind == 's';
  step.compute<uint64_t>([=](uint64_t a, uint8_t start, uint8_t length) {
    int present = std::clamp<int>(width - start, 0, length);
    uint64_t field = present ? low_bits(a >> start, present) : 0;
    bool negative = is_signed && length && a >> std::min(start + length - 1, width - 1) & 1;
    return negative ? field | ~low_bits(~uint64_t(0), present) : field;
  });
}

void insert_field(const Step& step) {
  step.each([&](int lane) {
    int start = uint8_t(step.operand(3)[lane]), length = uint8_t(step.operand(4)[lane]);
    uint64_t value = step.operand(1)[lane], base = step.operand(2)[lane];
    uint64_t field = start < 64 ? low_bits(~uint64_t(0), length) << start : 0;
    step.operand(0)[lane] = (base & ~field) | (value << start % 64 & field);
  });
}

void reverse_bits(const Step& step) {
  step.compute<uint64_t>([width = step.type().bits](uint64_t a) {
    uint64_t reversed = 0;
    for (int bit = 0; bit < width; bit++) reversed = reversed << 1 | (a >> bit & 1);
    return reversed;
  });
}

void count_leading_zeros(const Step& step) {
  step.on_integers([]<class T>(T a) { return std::countl_zero(std::make_unsigned_t<T>(a)); });
}

void count_ones(const Step& step) {
  step.on_integers([]<class T>(T a) { return std::popcount(std::make_unsigned_t<T>(a)); });
}

// Each four bits of `choices` pick one of the eight bytes, or the sign of that byte.
void permute_bytes(const Step& step) {
  step.compute<uint32_t>([](uint32_t low, uint32_t high, uint32_t choices) {
    uint64_t bytes = uint64_t(high) << 32 | low;
    uint32_t result = 0;
    for (int place = 0; place < 4; place++, choices >>= 4) {
      int8_t byte = bytes >> 8 * (choices & 7);
      result |= uint32_t(uint8_t(choices & 8 ? byte >> 7 : byte)) << 8 * place;
    }
    return result;
  });
}

void maximum_of_bytes(const Step& step) {
  if (step.instruction.text != "vmax4.s32.s32.s32") step.unsupported();
  step.compute<uint32_t>([](uint32_t a, uint32_t b) {
    uint32_t result = 0;
    for (int shift = 0; shift < 32; shift += 8) {
      result |= uint32_t(uint8_t(std::max<int8_t>(a >> shift, b >> shift))) << shift;
    }
    return result;
  });
}

void select(const Step& step) {
  step.compute<uint64_t>([](auto a, auto b, auto predicate) { return predicate & 1 ? a : b; });
}

}  // namespace

const Operations kBitwise = {
    {"and", [](const Step& s) { s.compute<uint64_t>([](auto a, auto b) { return a & b; }); }},
    {"or", [](const Step& s) { s.compute<uint64_t>([](auto a, auto b) { return a | b; }); }},
    {"xor", [](const Step& s) { s.compute<uint64_t>([](auto a, auto b) { return a ^ b; }); }},
    {"not", [](const Step& s) { s.compute<uint64_t>([](auto a) { return ~a; }); }},
    {"shl", shift_left},
    {"shr", shift_right},
    {"bfe", extract_field},
    {"bfi", insert_field},
    {"brev", reverse_bits},
    {"clz", count_leading_zeros},
    {"popc", count_ones},
    {"prmt", permute_bytes},
    {"vmax4", maximum_of_bytes},
    {"selp", select},
};
