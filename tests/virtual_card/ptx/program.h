// PTX as the interpreter holds it: modules, their functions, and decoded instructions.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

using Word = std::string_view;

// A warp is 32 threads, called lanes, which run each instruction together.
constexpr int kWarpSize = 32;
// One bit for each lane.
using Mask = uint32_t;
// One register of a warp. An instruction reads only as many low bits as its type has.
using Lanes = std::array<uint64_t, kWarpSize>;

struct Type {
  char kind = 0;  // b for bits, u, s, f, or p for a predicate.
  int bits = 0;
};

// The parts of an instruction's name that change what it does, such as `hi` in mul.hi.u32.
enum class Flag {
  // clang-format off
  lo, hi, wide, cc, ftz, sat,              // Arithmetic.
  rz, rm, rp, rni, rzi, rmi, rpi,          // Rounding.
  global, shared, local, param, nc,        // Memory.
  add, cas, exch, inc, min, max,           // Atomics.
  sync, warp, red, popc, and_, or_, xor_,  // Barriers.
  up, down, bfly, idx, all, any, ballot,   // Shuffles and votes.
  less, equal, greater, unordered,         // The outcomes for which a comparison is true.
  count,
  // clang-format on
};

// A register's number if it is 0 or more, and otherwise the constant ~slot.
using Slot = int;

struct Operand {
  std::vector<Slot> slots;  // Several for a vector such as {%f1, %f2}, or for %r1|%p1.
  int64_t offset = 0;       // Of an address.
  bool negated = false;     // Of a predicate.
};

struct Function;
struct Step;
using Operation = void (*)(const Step&);
enum class Control { next, branch, call, leave, barrier };

struct Instruction {
  Word text;
  Control control = Control::next;
  Operation operation = nullptr;
  Type type, source_type;
  std::bitset<size_t(Flag::count)> flags;
  Operand guard;  // The predicate after @, if there is one.
  std::vector<Operand> operands;
  int target = 0;              // Of a branch.
  Function* callee = nullptr;  // Of a call, whose two operands are its results and its arguments.

  bool has(Flag flag) const { return flags[size_t(flag)]; }
};

struct Variable {
  Word name;
  Type type;
  size_t size = 0, alignment = 1, offset = 0;
  Slot slot = 0;  // It holds the variable's address.
};

// The first registers of every function.
constexpr Word kSpecialRegisters[] = {
    "%tid.x",   "%tid.y",       "%tid.z",       "%ntid.x",      "%ntid.y",      "%ntid.z",
    "%ctaid.x", "%ctaid.y",     "%ctaid.z",     "%nctaid.x",    "%nctaid.y",    "%nctaid.z",
    "%laneid",  "%lanemask_lt", "%lanemask_le", "%lanemask_gt", "%lanemask_ge", "_"};
constexpr int kSpecialCount = std::size(kSpecialRegisters);

struct Module;

struct Function {
  Module* module;
  Word name, body;
  bool is_kernel;
  size_t most_threads = 1024;
  std::vector<Variable> parameters, results;

  // The rest is filled in by `decode`.
  std::vector<Instruction> code;
  std::vector<Lanes> constants;
  int registers = 0;
  std::vector<Variable> frame;  // What each thread has a copy of.
  size_t frame_bytes = 0;
  size_t shared_bytes = 0;      // Dynamic shared memory comes after these.
  std::vector<char> arguments;  // Of a kernel. All threads read the one copy.
};

struct Module {
  std::string text;
  int target = 0;  // 35 for sm_35.
  std::map<Word, Function> functions;
  std::map<Word, uint64_t> globals;
  std::map<Word, Variable> shared;
};

// Finds the functions and makes the variables. The Module is never freed.
Module* read_module(std::string ptx, int capability);
// Decodes a function's body, unless that has been done. Few of a module's functions ever run.
Function& decode(Function& function);
// Fills in what a name such as ld.global.v2.f32 says. It faults if sm_`target` lacks that.
void decode_name(Word name, int target, Instruction& instruction);
// Of no kind, if the word is not a type.
Type type_called(Word word);
