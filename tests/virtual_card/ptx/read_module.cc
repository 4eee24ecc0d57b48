// Reads the top level of a PTX module.
#include "../memory.h"
#include "reader.h"

namespace {

void read_target(Reader& reader, Module& module, int capability) {
  Word target = reader.next();
  module.target = std::stoi(std::string(target.substr(std::strlen("sm_"))));
  if (module.target > capability) fault("no kernel image: the PTX is for ", target);
}

void read_global(Reader& reader, Module& module) {
  Variable variable = reader.variable();
  char* memory = allocate(variable.size);
  std::memset(memory, 0, variable.size);
  module.globals[variable.name] = reinterpret_cast<uint64_t>(memory);
  if (!reader.take("=")) return;
  reader.take("{");
  for (size_t bytes = variable.type.bits / 8; reader.peek() != ";"; memory += bytes) {
    uint64_t value = reader.number();
    std::memcpy(memory, &value, bytes);
    reader.take(",");
    reader.take("}");
  }
}

void read_function(Reader& reader, Module& module, bool is_kernel) {
  Function function{.module = &module, .is_kernel = is_kernel};
  function.results = reader.variables();
  function.name = reader.next();
  function.parameters = reader.variables();
  for (Word word; (word = reader.next()) != "{";) {
    if (word == ";") return;  // It was only declared.
    if (word != ".maxntid") continue;
    function.most_threads = reader.number();
    while (reader.take(",")) function.most_threads *= reader.number();
  }
  function.body = reader.block();
  module.functions[function.name] = function;
}

}  // namespace

Module* read_module(std::string ptx, int capability) {
  auto* module = new Module{std::move(ptx)};
  Reader reader(module->text);
  for (Word word; !(word = reader.next()).empty();) {
    if (word == ".target") {
      read_target(reader, *module, capability);
    } else if (word == ".global" || word == ".const") {
      read_global(reader, *module);
    } else if (word == ".entry" || word == ".func") {
      read_function(reader, *module, word == ".entry");
    } else if (word == ".shared") {
      Variable variable = reader.variable();
      module->shared[variable.name] = variable;
    }
  }
  return module;
}
