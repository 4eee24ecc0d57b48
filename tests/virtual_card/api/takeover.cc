#include "takeover.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <regex>
#include <set>

#include "../fault.h"
#include "../machine.h"

namespace {

// TensorFlow opens these only later. Without the real files it ignores the card, as it should.
const char* const kLibraries[] = {
    "libcudart.so.10.0", "libcudart.so.10.1", "libcudart.so.10.2", "libcublas.so.10.0",
    "libcublas.so.10", "libcublasLt.so.10", "libcufft.so.10", "libcusolver.so.10",
    "libcusparse.so.10", "libcudnn.so.7", "libcudnn.so.8",
    // Only so that XLA starts, in a release that has no PTX for a Kepler card.
    "libcudart.so.11.0"};
// Only a file that has the whole run-time linked into it has this function.
constexpr std::string_view kSignOfRuntime = "__cudaGetExportTableInternal";
// nvcc writes one for each CUDA file. It tells the run-time about that file's kernels.
constexpr std::string_view kRegistration = "__sti____cudaRegisterAll";
// NCCL's files register through these, which overrun an array if they are called again.
constexpr std::string_view kLinkedRegistration = "__cudaRegisterLinkedBinary";

struct Symbol {
  std::string_view name;
  uint8_t* address;
};

struct LoadedFile {
  std::string path;
  uintptr_t base;
};

std::vector<LoadedFile> loaded_files() {
  std::vector<LoadedFile> files;
  auto add = [](dl_phdr_info* file, size_t, void* list) {
    static_cast<std::vector<LoadedFile>*>(list)->push_back({file->dlpi_name, file->dlpi_addr});
    return 0;
  };
  dl_iterate_phdr(add, &files);
  return files;
}

// With the local ones, which dlsym cannot find. The file stays mapped, for their names.
std::vector<Symbol> cuda_functions_in(const LoadedFile& file) {
  int descriptor = open(file.path.c_str(), O_RDONLY);
  if (descriptor < 0) return {};
  size_t size = lseek(descriptor, 0, SEEK_END);
  auto* data = static_cast<char*>(mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0));
  close(descriptor);
  auto* header = reinterpret_cast<Elf64_Ehdr*>(data);
  auto* sections = reinterpret_cast<Elf64_Shdr*>(data + header->e_shoff);
  const Elf64_Shdr* table = nullptr;
  for (int i = 0; i < header->e_shnum; i++) {
    auto type = sections[i].sh_type;
    if (type == SHT_SYMTAB || (type == SHT_DYNSYM && !table)) table = &sections[i];
  }
  std::vector<Symbol> functions;
  for (size_t at = 0; table && at < table->sh_size; at += sizeof(Elf64_Sym)) {
    auto* symbol = reinterpret_cast<Elf64_Sym*>(data + table->sh_offset + at);
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF) continue;
    const char* name = data + sections[table->sh_link].sh_offset + symbol->st_name;
    if (!std::strncmp(name, "cu", 2) || std::strstr(name, "__cuda")) {
      functions.push_back({name, reinterpret_cast<uint8_t*>(file.base + symbol->st_value)});
    }
  }
  return functions;
}

constexpr uint8_t kJump = 0xE0, kCall = 0xD0;
constexpr size_t kPatchBytes = 12;

// Writes: mov rax, GOAL; then jmp rax or call rax.
void overwrite(uint8_t* code, const void* goal, uint8_t how) {
  uint8_t patch[kPatchBytes] = {0x48, 0xB8, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, how};
  std::memcpy(patch + 2, &goal, sizeof goal);
  uint8_t* page = code - reinterpret_cast<uintptr_t>(code) % getpagesize();
  if (mprotect(page, code + kPatchBytes - page, PROT_READ | PROT_WRITE | PROT_EXEC)) {
    fault("cannot change a library's code");
  }
  std::memcpy(code, patch, kPatchBytes);
}

auto& names_without_stand_in = *new std::map<const uint8_t*, std::string_view>;

// It is called and not jumped to, so its return address tells which function was wanted.
[[gnu::force_align_arg_pointer]] void no_stand_in() {
  auto* after_patch = static_cast<uint8_t*>(__builtin_return_address(0));
  fault("there is no stand-in for ", names_without_stand_in[after_patch - kPatchBytes]);
}

int succeed() { return 0; }

void* stand_in_for(std::string_view name) {
  static void* self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  return dlsym(self, ("stand_in_" + std::string(name)).c_str());
}

void replace(const Symbol& function) {
  // These need no card, so NVIDIA's own code checks and keeps what TensorFlow describes.
  static const std::regex stays_real(
      "Descr|GetVersion|VersionCheck|GetProperty|GetError(String|Name)|MathType|GroupCount|OutputDim"
      "|^cusparse(SetMat|(Create|Destroy)?(Csr|SpMat|DnMat)(Get)?$)");
  uint8_t* code = function.address;
  if (void* stand_in = stand_in_for(function.name)) {
    // In a retargeted wheel this starts with a jump to tf-revive's wrapper, which must still run.
    // The wrapper then calls the code after that jump.
    bool is_wrapped = function.name == "cudaFuncGetAttributes" && code[0] == 0xE9;
    overwrite(is_wrapped ? code + 5 : code, stand_in, kJump);
  } else if (!function.name.starts_with("__") &&
             !std::regex_search(function.name.begin(), function.name.end(), stays_real)) {
    names_without_stand_in[code] = function.name;
    overwrite(code, reinterpret_cast<void*>(no_stand_in), kCall);
  }
}

// TensorFlow's own files also have functions of these names, which only pass a call on.
std::vector<std::string_view> prefixes_to_replace(const LoadedFile& file,
                                                  const std::vector<Symbol>& functions) {
  // A retargeted wheel's bridge has the names of NVIDIA's libraries, and must stay as it is.
  if (file.path.find("/libcu") != file.path.npos &&
      dlsym(dlopen(file.path.c_str(), RTLD_LAZY | RTLD_NOLOAD), "tf_revive_bridge")) {
    return {};
  }
  for (std::string_view name : {"cublas", "cublasLt", "cudnn", "cufft", "cusolver", "cusparse"}) {
    if (file.path.find("/lib" + std::string(name) + ".so") != file.path.npos) return {name};
  }
  bool is_runtime = file.path.find("/libcudart.so") != file.path.npos ||
                    std::ranges::count(functions, kSignOfRuntime, &Symbol::name);
  if (is_runtime) return {"cuda", "__cuda"};
  return {};
}

}  // namespace

void take_over_libraries() {
  auto turn = take_turn();
  static auto& done = *new std::set<std::string>;
  for (const char* name : kLibraries) dlopen(name, RTLD_NOW);
  std::vector<void (*)()> registrations;
  for (const LoadedFile& file : loaded_files()) {
    if (!done.insert(file.path).second) continue;
    std::vector<Symbol> functions = cuda_functions_in(file);
    std::vector<std::string_view> prefixes = prefixes_to_replace(file, functions);
    for (const Symbol& function : functions) {
      auto starts_it = [&](std::string_view prefix) { return function.name.starts_with(prefix); };
      if (function.name.find(kRegistration) != function.name.npos) {
        registrations.push_back(reinterpret_cast<void (*)()>(function.address));
      } else if (starts_it(kLinkedRegistration)) {
        overwrite(function.address, reinterpret_cast<void*>(succeed), kJump);
      } else if (std::ranges::any_of(prefixes, starts_it)) {
        replace(function);
      }
    }
  }
  // They ran when their files were loaded, but then it was NVIDIA's run-time that they told.
  for (auto registration : registrations) registration();
}
