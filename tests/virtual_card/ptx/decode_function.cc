// Turns a function's text into instructions, and each name in it into a register or a constant.
#include "../memory.h"
#include "reader.h"

namespace {

constexpr size_t kMostArgumentBytes = 4096;

size_t round_up(size_t size, size_t step) { return (size + step - 1) / step * step; }

// Makes room after the `used` bytes, and returns the variable's offset.
size_t place(size_t& used, const Variable& variable) {
  size_t offset = round_up(used, variable.alignment);
  used = offset + variable.size;
  return offset;
}

class Decoder {
 public:
  explicit Decoder(Function& function) : function_(function), reader_(function.body) {}

  void decode() {
    for (Word name : kSpecialRegisters) bind(name, function_.registers++);
    bind("WARP_SZ", constant(kWarpSize));
    if (function_.is_kernel) {
      place_arguments();
    } else {
      for (Variable& variable : function_.parameters) place_in_frame(variable);
      for (Variable& variable : function_.results) place_in_frame(variable);
    }
    for (Word word; !(word = reader_.next()).empty();) read_statement(word);
    function_.code.push_back({.text = "ret", .control = Control::leave});

    for (auto [index, label] : branches_) function_.code[index].target = labels_.at(label);
    if (!dynamic_shared_.empty()) function_.shared_bytes = round_up(function_.shared_bytes, 16);
    for (Slot slot : dynamic_shared_) {
      function_.constants[~slot].fill(shared_memory() + function_.shared_bytes);
    }
    function_.frame_bytes = round_up(function_.frame_bytes, 16);
  }

 private:
  Slot bind(Word name, Slot slot) { return scopes_.back()[std::string(name)] = slot; }

  Slot new_constant(uint64_t value) {
    function_.constants.emplace_back().fill(value);
    return -int(function_.constants.size());
  }

  Slot constant(uint64_t value) {
    if (!constants_.contains(value)) constants_[value] = new_constant(value);
    return constants_[value];
  }

  void place_arguments() {
    size_t bytes = 0;
    for (Variable& variable : function_.parameters) variable.offset = place(bytes, variable);
    if (bytes > kMostArgumentBytes) fault("too many bytes of parameters in ", function_.name);
    function_.arguments.resize(round_up(bytes, 16));
    auto start = reinterpret_cast<uint64_t>(function_.arguments.data());
    for (Variable& variable : function_.parameters) {
      bind(variable.name, constant(start + variable.offset));
    }
  }

  void place_in_frame(Variable& variable) {
    variable.offset = place(function_.frame_bytes, variable);
    variable.slot = bind(variable.name, function_.registers++);
    function_.frame.push_back(variable);
  }

  // An array with no size is the dynamic shared memory. Its address is known only at the end.
  Slot place_in_shared(const Variable& variable) {
    if (!function_.is_kernel) fault("cannot run shared variables in ", function_.name);
    if (!variable.size) return dynamic_shared_.emplace_back(new_constant(0));
    return constant(shared_memory() + place(function_.shared_bytes, variable));
  }

  void read_statement(Word word) {
    if (word == "{") {
      scopes_.emplace_back();
    } else if (word == "}") {
      scopes_.pop_back();
    } else if (word == ".pragma") {
      while (reader_.next() != ";") continue;
    } else if (word.starts_with(".reg")) {
      read_registers();
    } else if (word == ".local" || word == ".param") {
      Variable variable = reader_.variable();
      place_in_frame(variable);
    } else if (word == ".shared") {
      Variable variable = reader_.variable();
      bind(variable.name, place_in_shared(variable));
    } else if (reader_.take(":")) {
      labels_[word] = function_.code.size();
    } else if (word != ";") {
      function_.code.push_back(read_instruction(word));
    }
  }

  // %r<3> declares %r0, %r1 and %r2.
  void read_registers() {
    while (reader_.peek().starts_with('.')) reader_.next();
    do {
      std::string name(reader_.next());
      if (!reader_.take("<")) {
        bind(name, function_.registers++);
        continue;
      }
      for (int i = 0, count = reader_.number(); i < count; i++) {
        bind(name + std::to_string(i), function_.registers++);
      }
      reader_.take(">");
    } while (reader_.take(","));
  }

  Instruction read_instruction(Word word) {
    Instruction instruction;
    if (word == "@") {
      instruction.guard = read_operand();
      word = reader_.next();
    }
    decode_name(word, function_.module->target, instruction);
    if (instruction.control == Control::branch) {
      branches_.emplace_back(function_.code.size(), reader_.next());
    } else if (instruction.control == Control::call) {
      read_call(instruction);
    } else {
      while (reader_.peek() != ";") {
        instruction.operands.push_back(read_operand());
        reader_.take(",");
      }
    }
    return instruction;
  }

  // call (RESULTS), NAME, (ARGUMENTS); Either list can be left out.
  void read_call(Instruction& instruction) {
    auto list = [&] { return reader_.peek() == "(" ? read_operand() : Operand{}; };
    instruction.operands.push_back(list());
    reader_.take(",");
    auto callee = function_.module->functions.find(reader_.next());
    if (callee != function_.module->functions.end()) instruction.callee = &callee->second;
    reader_.take(",");
    instruction.operands.push_back(list());
  }

  Operand read_operand() {
    Operand operand;
    if (reader_.take("{") || reader_.take("(")) {
      while (!reader_.take("}") && !reader_.take(")")) {
        operand.slots.push_back(read_slot());
        reader_.take(",");
      }
    } else if (reader_.take("[")) {
      operand.slots = {read_slot()};
      if (reader_.take("+")) operand.offset = reader_.number();
      reader_.take("]");
    } else {
      operand.negated = reader_.take("!");
      operand.slots = {read_slot()};
      if (reader_.take("|")) operand.slots.push_back(read_slot());
    }
    return operand;
  }

  Slot read_slot() {
    if (reader_.is_at_number()) return constant(reader_.number());
    Word name = reader_.next();
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (auto found = scope->find(name); found != scope->end()) return found->second;
    }
    Module& module = *function_.module;
    if (module.globals.contains(name)) return constant(module.globals[name]);
    if (!module.shared.contains(name)) fault("unknown name ", name, " in ", function_.name);
    return scopes_.front()[std::string(name)] = place_in_shared(module.shared[name]);
  }

  Function& function_;
  Reader reader_;
  std::vector<std::map<std::string, Slot, std::less<>>> scopes_{1};
  std::map<uint64_t, Slot> constants_;
  std::map<Word, int> labels_;
  std::vector<std::pair<int, Word>> branches_;
  std::vector<Slot> dynamic_shared_;
};

}  // namespace

Function& decode(Function& function) {
  if (function.code.empty()) Decoder(function).decode();
  return function;
}
