// Runs one warp, whose lanes move in step until a branch parts them.
//
// Lanes that have parted take turns, those at the earliest instruction first, and so they meet
// again. They also wait for each other at a barrier, a shuffle or a vote. If they wait at different
// ones, a Kepler card would give a wrong result, so that is a fault.
#pragma once

#include <climits>
#include <optional>

#include "step.h"

// What the threads of a block have said at a barrier such as bar.red.and.
struct Ballot {
  int voters = 0;
  int in_favour = 0;
};

class Warp {
 public:
  Warp();

  // The values of kSpecialRegisters. The launch fills them in before it calls `start`.
  Lanes special[kSpecialCount];

  void start(Function& kernel, Mask lanes, size_t shared_bytes);
  // Runs until the warp ends, or reaches a barrier of the whole block.
  void run(const Ballot& last, Ballot& next);
  bool has_ended() const { return calls_.empty(); }

 private:
  // Lanes that have been put aside, and the instruction that they will run next.
  struct Path {
    int next;
    Mask lanes;
    bool is_waiting;  // For other lanes.
  };

  // A function that is being run.
  struct Call {
    Function* function;
    Lanes* registers;
    Mask entered;
    const Instruction* made_by;
    size_t stack_before;
    int next = 0;
    Mask lanes;
    std::vector<Path> others;
    int earliest_other = INT_MAX;  // Of the paths that could run.

    void put_aside(Path path);
    void wake_all();
    bool take_earliest_path();
    bool must_wait(const Step& step) const;
  };

  void enter(Function& function, Mask lanes, const Instruction* made_by);
  void leave();

  std::vector<Call> calls_;
  WarpState state_;
  Lanes* register_file_;
  std::optional<Step> counted_barrier_;
};
