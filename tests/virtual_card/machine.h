// The cards and the driver that a test has asked for, in `machine.txt` beside this library.
#pragma once

#include <mutex>
#include <string>
#include <vector>

enum class Defect {
  none,
  wrong,    // It skips the last block of a launch that has several.
  crashes,  // Its first kernel ends the process.
  no_fft,   // cuFFT fails on it.
  busy,     // Another program has it to itself.
};

struct Card {
  int number;      // Its line in the file, whichever cards are visible.
  int capability;  // 35 for 3.5.
  size_t memory_bytes;
  size_t free_bytes;
  Defect defect;

  std::string uuid() const;  // 16 bytes.
};

// The CUDA version of the driver, such as 11040.
int driver_version();
// Those that CUDA_VISIBLE_DEVICES names at the first call, as with NVIDIA's driver.
std::vector<Card*>& visible_cards();
// The card of this thread's context. A context is simply the address of its Card.
extern thread_local Card* current_context;
Card& current_card();

// Adds a line to `used.txt`, once in each process. It shows a test what really ran here.
void note_use(const std::string& name);

// All work is done at once, and by one thread at a time. So streams and events have nothing to do.
std::unique_lock<std::recursive_mutex> take_turn();
