#include "machine.h"

#include <dlfcn.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <set>

#include "fault.h"

thread_local Card* current_context;

namespace {

struct Machine {
  int driver_version;
  std::vector<Card> cards;
};

std::filesystem::path beside_library(const char* name) {
  Dl_info library;
  dladdr(reinterpret_cast<void*>(&beside_library), &library);
  return std::filesystem::path(library.dli_fname).replace_filename(name);
}

// The driver's version comes first. Then each card has: capability, MB, free MB and defect.
Machine* read_machine() {
  const std::map<std::string, Defect> defects = {{"none", Defect::none},
                                                 {"wrong", Defect::wrong},
                                                 {"crashes", Defect::crashes},
                                                 {"no_fft", Defect::no_fft},
                                                 {"busy", Defect::busy}};
  auto* machine = new Machine;
  std::ifstream file(beside_library("machine.txt"));
  if (!(file >> machine->driver_version)) fault("cannot read ", beside_library("machine.txt"));
  int capability;
  size_t total_mb, free_mb;
  for (std::string defect; file >> capability >> total_mb >> free_mb >> defect;) {
    int number = machine->cards.size();
    machine->cards.push_back(
        {number, capability, total_mb << 20, free_mb << 20, defects.at(defect)});
  }
  return machine;
}

Machine& machine() {
  static Machine* machine = read_machine();
  return *machine;
}

// By its number, or by the start of its UUID.
bool is_called(const Card& card, const std::string& name) {
  char start[16];
  std::snprintf(start, sizeof start, "GPU-%02x", card.uuid()[0]);
  return name == std::to_string(card.number) || name.starts_with(start);
}

std::vector<Card*>* choose_visible() {
  auto* visible = new std::vector<Card*>;
  const char* choice = std::getenv("CUDA_VISIBLE_DEVICES");
  if (!choice) {
    for (Card& card : machine().cards) visible->push_back(&card);
    return visible;
  }
  std::istringstream names(choice);
  for (std::string name; std::getline(names, name, ',');) {
    size_t before = visible->size();
    for (Card& card : machine().cards) {
      if (is_called(card, name)) visible->push_back(&card);
    }
    // A name that fits no card ends the list.
    if (visible->size() == before) break;
  }
  return visible;
}

}  // namespace

std::string Card::uuid() const { return std::string(16, 0x11 * (number + 1)); }

int driver_version() { return machine().driver_version; }

std::vector<Card*>& visible_cards() {
  static std::vector<Card*>* visible = choose_visible();
  return *visible;
}

Card& current_card() { return current_context ? *current_context : *visible_cards().at(0); }

void note_use(const std::string& name) {
  auto turn = take_turn();
  static auto& noted = *new std::set<std::string>;
  if (noted.insert(name).second) {
    std::ofstream(beside_library("used.txt"), std::ios::app) << name + "\n";
  }
}

std::unique_lock<std::recursive_mutex> take_turn() {
  static auto& mutex = *new std::recursive_mutex;
  return std::unique_lock(mutex);
}
