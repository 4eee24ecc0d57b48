// Runs a kernel on a card, one block after another.
#pragma once

#include "machine.h"
#include "ptx/program.h"

struct Size {
  uint32_t x, y, z;

  uint64_t count() const { return uint64_t(x) * y * z; }
};

// False if a Kepler card would refuse the launch.
bool launch(const Card& card, Function& kernel, Size grid, Size block, size_t dynamic_shared_bytes,
            void** arguments);
