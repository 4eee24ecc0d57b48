// Sums, products, comparisons and conversions. An approximate instruction is exact here.
#include <algorithm>

#include "step.h"

namespace {

// An integer type of twice the width.
template <class T>
using Wide =
    std::conditional_t<sizeof(T) == 8,
                       std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>,
                       std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;

// The whole product for .wide and .lo, whose readers take the bits that they need.
template <class T>
uint64_t product(T a, T b, bool high) {
  Wide<T> whole = Wide<T>(a) * b;
  return high ? whole >> 8 * sizeof(T) : whole;
}

// The instructions with .cc set each lane's carry, and those that end in c read it.
template <class Term>
void sum_with_carry(const Step& step, Term first, size_t second, int sign, bool reads_carry) {
  if (step.type().bits != 32) step.unsupported();
  Mask before = step.warp.carry, carried = 0;
  for (int lane = 0; lane < kWarpSize; lane++) {
    if (!(step.lanes >> lane & 1)) continue;
    int64_t carry = reads_carry ? before >> lane & 1 : 0;
    int64_t sum = uint32_t(first(lane)) + sign * (uint32_t(step.operand(second)[lane]) + carry);
    carried |= Mask(sum >> 32 & 1) << lane;
    step.operand(0)[lane] = sum;
  }
  if (step.has(Flag::cc)) step.warp.carry = (before & ~step.lanes) | carried;
}

void add_with_carry(const Step& step, int sign, bool reads_carry) {
  auto first = [&](int lane) { return step.operand(1)[lane]; };
  sum_with_carry(step, first, 2, sign, reads_carry);
}

void multiply_with_carry(const Step& step, bool reads_carry) {
  if (step.type().kind != 'u') step.unsupported();
  auto first = [&](int lane) {
    return product<uint32_t>(step.operand(1)[lane], step.operand(2)[lane], step.has(Flag::hi));
  };
  sum_with_carry(step, first, 3, +1, reads_carry);
}

void add(const Step& step) {
  if (step.has(Flag::cc)) return add_with_carry(step, +1, false);
  step.on_numbers([](auto a, auto b) { return a + b; });
}

void subtract(const Step& step) {
  if (step.has(Flag::cc)) return add_with_carry(step, -1, false);
  step.on_numbers([](auto a, auto b) { return a - b; });
}

void multiply(const Step& step) {
  if (step.type().kind == 'f') return step.on_reals([](auto a, auto b) { return a * b; });
  step.on_integers([high = step.has(Flag::hi)](auto a, auto b) { return product(a, b, high); });
}

void multiply_add(const Step& step) {
  if (step.type().kind == 'f') {
    return step.on_reals([](auto a, auto b, auto c) { return std::fma(a, b, c); });
  }
  if (step.has(Flag::cc)) return multiply_with_carry(step, false);
  // With .wide, the third operand has more bits than the type.
  with_integer(step.type(), [&](auto zero) {
    using T = decltype(zero);
    step.compute<uint64_t>([high = step.has(Flag::hi)](uint64_t a, uint64_t b, uint64_t c) {
      return product(T(a), T(b), high) + c;
    });
  });
}

// Dividing by zero, or the least integer by -1, stops a CPU and does not stop a card.
void divide(const Step& step) {
  if (step.type().kind == 'f') return step.on_reals([](auto a, auto b) { return a / b; });
  step.on_integers([]<class T>(T a, T b) {
    return T(!b ? -1 : std::is_signed_v<T> && b == T(-1) ? -a : a / b);
  });
}

void remainder_of(const Step& step) {
  step.on_integers([]<class T>(T a, T b) {
    return T(!b ? -1 : std::is_signed_v<T> && b == T(-1) ? 0 : a % b);
  });
}

void absolute(const Step& step) {
  if (step.type().kind == 'f') return step.on_reals([](auto a) { return std::fabs(a); });
  step.on_integers([]<class T>(T a) { return T(a < 0 ? -a : a); });
}

// Of two zeros, the one with a minus is the lesser.
template <class T>
bool is_less(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (a == b) return std::signbit(a) && !std::signbit(b);
  }
  return a < b;
}

// Beside a NaN, the other operand wins.
void minimum(const Step& step) {
  step.on_numbers([](auto a, auto b) { return is_less(b, a) || a != a ? b : a; });
}

void maximum(const Step& step) {
  step.on_numbers([](auto a, auto b) { return is_less(a, b) || a != a ? b : a; });
}

void compare(const Step& step) {
  if (step.instruction.operands.size() > 3 || step.parts(0) > 1) step.unsupported();
  bool less = step.has(Flag::less), equal = step.has(Flag::equal);
  bool greater = step.has(Flag::greater), unordered = step.has(Flag::unordered);
  step.on_numbers([=](auto a, auto b) -> uint64_t {
    return (less & (a < b)) | (equal & (a == b)) | (greater & (a > b)) |
           (unordered & ((a != a) | (b != b)));
  });
}

template <class Work>
void with_real(Type type, Work work) {
  type.bits == 16 ? work(_Float16()) : type.bits == 32 ? work(float()) : work(double());
}

double rounded_to_whole(const Step& step, double value) {
  if (step.has(Flag::rni)) return std::nearbyint(value);
  if (step.has(Flag::rzi)) return std::trunc(value);
  if (step.has(Flag::rmi)) return std::floor(value);
  if (step.has(Flag::rpi)) return std::ceil(value);
  return value;
}

// A value that is out of range gives the nearest integer. NaN gives 0, or the top bit of 64.
template <class T>
T saturated(double value) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(value)) return sizeof(T) == 8 ? T(uint64_t(1) << 63) : 0;
  return T(std::clamp<long double>(value, Limits::min(), Limits::max()));
}

void convert_real(const Step& step) {
  with_real(step.instruction.source_type, [&]<class From>(From) {
    auto to_real = [&]<class To>(To) {
      step.compute<From>([&](From a) {
        double value = rounded_to_whole(step, a);
        return To(!step.has(Flag::sat) ? value : value > 0 ? std::min(value, 1.0) : 0);
      });
    };
    auto to_integer = [&]<class To>(To) {
      step.compute<From>([&](From a) { return saturated<To>(rounded_to_whole(step, a)); });
    };
    Type to = step.type();
    to.kind == 'f' ? with_real(to, to_real) : with_integer(to, to_integer);
  });
}

void convert_integer(const Step& step) {
  if (step.has(Flag::sat)) step.unsupported();
  with_integer(step.instruction.source_type, [&]<class From>(From) {
    auto cast = [&]<class To>(To) { step.compute<From>([](From a) { return To(a); }); };
    Type to = step.type();
    to.kind == 'f' ? with_real(to, cast) : with_integer(to, cast);
  });
}

void convert(const Step& step) {
  Rounding rounding(step.instruction);
  step.instruction.source_type.kind == 'f' ? convert_real(step) : convert_integer(step);
}

}  // namespace

const Operations kArithmetic = {
    {"add", add},
    {"sub", subtract},
    {"addc", [](const Step& s) { add_with_carry(s, +1, true); }},
    {"subc", [](const Step& s) { add_with_carry(s, -1, true); }},
    {"mul", multiply},
    {"mad", multiply_add},
    {"fma", multiply_add},
    {"madc", [](const Step& s) { multiply_with_carry(s, true); }},
    {"div", divide},
    {"rem", remainder_of},
    {"abs", absolute},
    {"neg", [](const Step& s) { s.on_numbers([](auto a) { return -a; }); }},
    {"min", minimum},
    {"max", maximum},
    {"setp", compare},
    {"cvt", convert},
    {"rcp", [](const Step& s) { s.on_reals([](auto a) { return 1 / a; }); }},
    {"sqrt", [](const Step& s) { s.on_reals([](auto a) { return std::sqrt(a); }); }},
    {"rsqrt", [](const Step& s) { s.on_reals([](auto a) { return 1 / std::sqrt(a); }); }},
    {"ex2", [](const Step& s) { s.on_reals([](auto a) { return std::exp2(a); }); }},
    {"lg2", [](const Step& s) { s.on_reals([](auto a) { return std::log2(a); }); }},
    {"sin", [](const Step& s) { s.on_reals([](auto a) { return std::sin(a); }); }},
    {"cos", [](const Step& s) { s.on_reals([](auto a) { return std::cos(a); }); }},
    {"copysign",
     [](const Step& s) { s.on_reals([](auto a, auto b) { return std::copysign(b, a); }); }},
};
