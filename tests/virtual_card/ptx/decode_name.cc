// Reads an instruction's name, and refuses what the module's architecture does not have.
#include <cstring>
#include <set>

#include "step.h"

namespace {

using enum Flag;

const std::map<Word, Control> kControls = {{"bra", Control::branch},
                                           {"call", Control::call},
                                           {"ret", Control::leave},
                                           {"bar", Control::barrier}};

// clang-format off
const std::map<Word, Flag> kFlags = {
    {"lo", lo}, {"hi", hi}, {"wide", wide}, {"cc", cc}, {"ftz", ftz}, {"sat", sat},
    {"rz", rz}, {"rm", rm}, {"rp", rp}, {"rni", rni}, {"rzi", rzi}, {"rmi", rmi}, {"rpi", rpi},
    {"global", global}, {"const", global}, {"shared", shared}, {"local", local},
    {"param", param}, {"nc", nc},
    {"add", add}, {"cas", cas}, {"exch", exch}, {"inc", inc}, {"min", min}, {"max", max},
    {"sync", sync}, {"warp", warp}, {"red", red}, {"popc", popc},
    {"and", and_}, {"or", or_}, {"xor", xor_},
    {"up", up}, {"down", down}, {"bfly", bfly}, {"idx", idx},
    {"all", all}, {"any", any}, {"ballot", ballot}};

const std::map<Word, std::vector<Flag>> kComparisons = {
    {"eq", {equal}},            {"equ", {equal, unordered}},
    {"ne", {less, greater}},    {"neu", {less, greater, unordered}},
    {"lt", {less}},             {"ltu", {less, unordered}},           {"lo", {less}},
    {"le", {less, equal}},      {"leu", {less, equal, unordered}},    {"ls", {less, equal}},
    {"gt", {greater}},          {"gtu", {greater, unordered}},        {"hi", {greater}},
    {"ge", {greater, equal}},   {"geu", {greater, equal, unordered}}, {"hs", {greater, equal}},
    {"num", {less, equal, greater}}, {"nan", {unordered}}};
// clang-format on

// These ask for the usual rounding, allow an error, or concern caches and the order of threads.
const std::set<Word> kWithoutEffect = {"rn", "approx", "full", "to", "uni", "volatile", "ca", "cg",
                                       "cs", "cv",     "cta",  "gl", "sys", "v2",       "v4"};

std::vector<Word> split_at_dots(Word name) {
  std::vector<Word> parts;
  for (size_t start = 0, end; start < name.size(); start = end + 1) {
    end = std::min(name.find('.', start), name.size());
    parts.push_back(name.substr(start, end - start));
  }
  return parts;
}

void add_part(Word opcode, Word part, Instruction& instruction) {
  if (Type type = type_called(part); type.kind) {
    (instruction.type.kind ? instruction.source_type : instruction.type) = type;
  } else if (opcode == "setp" && kComparisons.contains(part)) {
    for (Flag outcome : kComparisons.at(part)) instruction.flags.set(size_t(outcome));
  } else if (kFlags.contains(part)) {
    instruction.flags.set(size_t(kFlags.at(part)));
  } else if (!kWithoutEffect.contains(part) && !(opcode == "shf" && part.size() <= 5)) {
    fault("unknown instruction ", instruction.text);
  }
}

// The first architecture that has the instruction.
int introduced_with(Word opcode, const Instruction& instruction) {
  bool is_real = instruction.type.kind == 'f';
  if (is_real && instruction.type.bits == 16 && opcode != "cvt") return 53;
  if (opcode == "atom" && instruction.type.bits == 64) {
    if (is_real) return 60;
    if (!instruction.has(add) && !instruction.has(cas) && !instruction.has(exch)) return 32;
  }
  return opcode == "shf" || instruction.has(nc) ? 32 : 30;
}

Operation operation_for(Word opcode) {
  for (const Operations* table : {&kArithmetic, &kBitwise, &kTransfers, &kExchanges}) {
    if (table->contains(opcode)) return table->at(opcode);
  }
  return nullptr;
}

}  // namespace

Type type_called(Word word) {
  if (word == "pred") return {'p', 1};
  for (int bits : {8, 16, 32, 64}) {
    bool fits = word.size() > 1 && word.substr(1) == std::to_string(bits);
    if (fits && std::strchr("busf", word[0])) return {word[0], bits};
  }
  return {};
}

void decode_name(Word name, int target, Instruction& instruction) {
  instruction.text = name;
  std::vector<Word> parts = split_at_dots(name);
  Word opcode = parts[0];
  for (size_t i = 1; i < parts.size(); i++) add_part(opcode, parts[i], instruction);
  if (introduced_with(opcode, instruction) > target) fault("sm_", target, " lacks ", name);
  if (kControls.contains(opcode)) {
    instruction.control = kControls.at(opcode);
  } else if (!(instruction.operation = operation_for(opcode))) {
    fault("unknown instruction ", name);
  }
}
