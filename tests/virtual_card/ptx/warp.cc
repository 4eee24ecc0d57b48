#include "warp.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

namespace {

// Only the pages that are touched take up memory.
constexpr size_t kReservedBytes = 64 << 20;

void* reserve() {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  return mmap(nullptr, kReservedBytes, PROT_READ | PROT_WRITE, flags, -1, 0);
}

// Each register holds, for each lane, the address of that lane's copy of a variable.
void copy_variable(const Lanes& to, const Lanes& from, size_t bytes, Mask lanes) {
  for_each_lane(lanes, [&](int lane) {
    std::memcpy(reinterpret_cast<void*>(to[lane]), reinterpret_cast<void*>(from[lane]), bytes);
  });
}

void give_result(const Step& barrier, const Ballot& ballot) {
  int result = barrier.has(Flag::popc)   ? ballot.in_favour
               : barrier.has(Flag::and_) ? ballot.in_favour == ballot.voters
                                         : ballot.in_favour > 0;
  barrier.each([&](int lane) { barrier.operand(0)[lane] = result; });
}

}  // namespace

void Warp::Call::put_aside(Path path) {
  if (!path.lanes) return;
  auto same = std::ranges::find(others, path.next, &Path::next);
  if (same != others.end()) {
    // These may be the lanes that it was waiting for.
    path = {path.next, path.lanes | same->lanes, false};
    others.erase(same);
  }
  others.push_back(path);
  if (!path.is_waiting) earliest_other = std::min(earliest_other, path.next);
}

void Warp::Call::wake_all() {
  for (Path& path : others) {
    path.is_waiting = false;
    earliest_other = std::min(earliest_other, path.next);
  }
}

// False if every lane has returned.
bool Warp::Call::take_earliest_path() {
  put_aside({next, lanes, false});
  if (others.empty()) return false;
  auto order = [](const Path& path) { return std::pair(path.is_waiting, path.next); };
  std::ranges::sort(others, std::greater(), order);
  Path path = others.back();
  others.pop_back();
  if (path.is_waiting) {
    fault("lanes wait at different ", function->code[path.next].text, " in ", function->name);
  }
  next = path.next;
  lanes = path.lanes;
  earliest_other = others.empty() || others.back().is_waiting ? INT_MAX : others.back().next;
  return true;
}

// Whether the instruction needs lanes that are somewhere else.
bool Warp::Call::must_wait(const Step& step) const {
  bool is_for_block = step.instruction.control == Control::barrier && !step.has(Flag::warp);
  if (others.empty() || (!is_for_block && !step.has(Flag::sync))) return false;
  size_t last = step.instruction.operands.size() - 1;
  Mask wanted = is_for_block ? ~Mask(0) : step.operand(last)[std::countr_zero(step.lanes)];
  return std::ranges::any_of(others, [&](const Path& path) { return path.lanes & wanted; });
}

Warp::Warp() : register_file_(static_cast<Lanes*>(reserve())) {
  state_.stack.start = reinterpret_cast<uint64_t>(reserve());
}

void Warp::start(Function& kernel, Mask lanes, size_t shared_bytes) {
  state_.shared = {shared_memory(), shared_bytes};
  state_.arguments = {reinterpret_cast<uint64_t>(kernel.arguments.data()), kernel.arguments.size()};
  state_.recent_allocation = {};
  enter(kernel, lanes, nullptr);
}

void Warp::enter(Function& function, Mask lanes, const Instruction* made_by) {
  decode(function);
  Lanes* callers = made_by ? calls_.back().registers : nullptr;
  Lanes* registers = made_by ? callers + calls_.back().function->registers : register_file_;
  size_t stack_before = state_.stack.size;
  state_.stack.size += kWarpSize * function.frame_bytes;
  size_t register_bytes = (registers + function.registers - register_file_) * sizeof(Lanes);
  if (std::max(state_.stack.size, register_bytes) > kReservedBytes) {
    fault("calls nest too deeply in ", function.name);
  }
  std::ranges::copy(special, registers);
  for (const Variable& variable : function.frame) {
    uint64_t first = state_.stack.start + stack_before + variable.offset;
    for (int lane = 0; lane < kWarpSize; lane++) {
      registers[variable.slot][lane] = first + lane * function.frame_bytes;
    }
  }
  for (size_t i = 0; made_by && i < function.parameters.size(); i++) {
    const Variable& parameter = function.parameters[i];
    const Lanes& argument = callers[made_by->operands[1].slots[i]];
    copy_variable(registers[parameter.slot], argument, parameter.size, lanes);
  }
  calls_.push_back({.function = &function,
                    .registers = registers,
                    .entered = lanes,
                    .made_by = made_by,
                    .stack_before = stack_before,
                    .lanes = lanes});
}

void Warp::leave() {
  Call call = std::move(calls_.back());
  calls_.pop_back();
  for (size_t i = 0; i < call.function->results.size(); i++) {
    const Variable& result = call.function->results[i];
    const Lanes& place = calls_.back().registers[call.made_by->operands[0].slots[i]];
    copy_variable(place, call.registers[result.slot], result.size, call.entered);
  }
  state_.stack.size = call.stack_before;
}

void Warp::run(const Ballot& last, Ballot& next) {
  if (counted_barrier_) give_result(*counted_barrier_, last);
  counted_barrier_.reset();
  while (!calls_.empty()) {
    Call& call = calls_.back();
    if ((!call.lanes || call.next >= call.earliest_other) && !call.take_earliest_path()) {
      leave();
      continue;
    }
    const Instruction& instruction = call.function->code[call.next++];
    Step step{instruction, *call.function, call.registers, call.lanes, state_};
    if (!instruction.guard.slots.empty()) step.lanes = step.where(instruction.guard);
    if (!step.lanes) continue;
    if (call.must_wait(step)) {
      call.put_aside({call.next - 1, std::exchange(call.lanes, 0), true});
      continue;
    }
    switch (instruction.control) {
      case Control::next: instruction.operation(step); break;
      case Control::branch:
        if (step.lanes == call.lanes) {
          call.next = instruction.target;
        } else {
          call.put_aside({instruction.target, step.lanes, false});
          call.lanes &= ~step.lanes;
        }
        break;
      case Control::call:
        if (!instruction.callee) step.unsupported();
        enter(*instruction.callee, step.lanes, &instruction);
        break;
      case Control::leave:
        // Nobody need wait for these lanes any longer.
        call.lanes &= ~step.lanes;
        call.wake_all();
        break;
      case Control::barrier:
        if (instruction.has(Flag::warp)) break;
        if (instruction.has(Flag::red)) {
          next.voters += std::popcount(step.lanes);
          next.in_favour += std::popcount(step.where(instruction.operands[2]));
          counted_barrier_.emplace(step);
        }
        return;
    }
  }
}
