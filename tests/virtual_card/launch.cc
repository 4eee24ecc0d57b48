#include "launch.h"

#include <utility>

#include "ptx/warp.h"

namespace {

constexpr size_t kMostThreads = 1024;

bool is_within_limits(const Function& kernel, Size grid, Size block, size_t shared_bytes) {
  return grid.count() && grid.x <= INT32_MAX && grid.y <= 65535 && grid.z <= 65535 &&
         block.count() && block.count() <= std::min(kernel.most_threads, kMostThreads) &&
         block.z <= 64 && shared_bytes <= kSharedBytes;
}

// The x, y and z of the thread or the block with that number.
Size position(uint64_t number, Size size) {
  return {uint32_t(number % size.x), uint32_t(number / size.x % size.y),
          uint32_t(number / size.x / size.y)};
}

// In the order of kSpecialRegisters. The block's own position is left for `run_block`.
void set_special_registers(Warp& warp, size_t number, Size grid, Size block) {
  for (int lane = 0; lane < kWarpSize; lane++) {
    Size thread = position(number * kWarpSize + lane, block);
    Mask below = (Mask(1) << lane) - 1, up_to = 2 * below + 1;
    const uint32_t values[kSpecialCount] = {
        thread.x, thread.y, thread.z, block.x,        block.y, block.z, 0,      0,     0,
        grid.x,   grid.y,   grid.z,   uint32_t(lane), below,   up_to,   ~up_to, ~below};
    for (int i = 0; i < kSpecialCount; i++) warp.special[i][lane] = values[i];
  }
}

// Each warp runs as far as the next barrier, and then they all go on.
void run_block(Warp* warps, Function& kernel, Size place, size_t threads, size_t shared_bytes) {
  constexpr int kBlockX = 6;
  static_assert(kSpecialRegisters[kBlockX] == "%ctaid.x");
  size_t count = (threads + kWarpSize - 1) / kWarpSize;
  for (size_t i = 0; i < count; i++) {
    warps[i].special[kBlockX].fill(place.x);
    warps[i].special[kBlockX + 1].fill(place.y);
    warps[i].special[kBlockX + 2].fill(place.z);
    size_t lanes = std::min<size_t>(kWarpSize, threads - i * kWarpSize);
    warps[i].start(kernel, ~Mask(0) >> (kWarpSize - lanes), shared_bytes);
  }
  Ballot next;
  for (bool is_running = true; std::exchange(is_running, false);) {
    Ballot last = std::exchange(next, {});
    for (size_t i = 0; i < count; i++) {
      warps[i].run(last, next);
      is_running |= !warps[i].has_ended();
    }
  }
}

}  // namespace

bool launch(const Card& card, Function& kernel, Size grid, Size block, size_t dynamic_shared_bytes,
            void** arguments) {
  size_t shared_bytes = decode(kernel).shared_bytes + dynamic_shared_bytes;
  if (!is_within_limits(kernel, grid, block, shared_bytes)) return false;
  note_use("kernel " + std::string(kernel.name));
  if (card.defect == Defect::crashes) fault("this card was told to crash");
  for (const Variable& parameter : kernel.parameters) {
    std::memcpy(&kernel.arguments[parameter.offset], *arguments++, parameter.size);
  }
  static Warp* warps = new Warp[kMostThreads / kWarpSize];
  for (size_t i = 0; i * kWarpSize < block.count(); i++) {
    set_special_registers(warps[i], i, grid, block);
  }
  // TensorFlow's threads flush denormal numbers, and a kernel does that only if it asks to.
  std::fenv_t callers;
  std::fegetenv(&callers);
  std::fesetenv(FE_DFL_ENV);
  uint64_t blocks = grid.count() - (card.defect == Defect::wrong && grid.count() > 1);
  for (uint64_t number = 0; number < blocks; number++) {
    run_block(warps, kernel, position(number, grid), block.count(), shared_bytes);
  }
  std::fesetenv(&callers);
  return true;
}
