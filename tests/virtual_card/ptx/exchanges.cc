// The instructions in which the lanes of a warp see each other's values.
#include <algorithm>

#include "step.h"

namespace {

// The third operand divides the warp into segments, and says how far a lane may reach in its own.
void shuffle(const Step& step) {
  Lanes before;
  std::copy_n(step.operand(1), kWarpSize, before.begin());
  step.each([&](int lane) {
    int by = step.operand(2)[lane] & 31;
    int reach = step.operand(3)[lane] & 31, segment = step.operand(3)[lane] >> 8 & 31;
    int first = lane & segment, edge = first | (reach & ~segment);
    int source = step.has(Flag::up)     ? lane - by
                 : step.has(Flag::down) ? lane + by
                 : step.has(Flag::bfly) ? lane ^ by
                                        : first | (by & ~segment);
    bool in_reach = step.has(Flag::up) ? source >= edge : source <= edge;
    step.operand(0)[lane] = before[in_reach ? source : lane];
    if (step.parts(0) > 1) step.operand(0, 1)[lane] = in_reach;
  });
}

void vote(const Step& step) {
  Mask in_favour = step.where(step.instruction.operands[1]);
  step.each([&](int lane) {
    Mask asked = step.has(Flag::sync) ? step.lanes & step.operand(2)[lane] : step.lanes;
    Mask yes = in_favour & asked;
    step.operand(0)[lane] = step.has(Flag::ballot) ? yes
                            : step.has(Flag::all)  ? yes == asked
                                                   : yes != 0;
  });
}

}  // namespace

const Operations kExchanges = {
    {"shfl", shuffle},
    {"vote", vote},
    {"trap", [](const Step& step) { step.fail("reached"); }},
};
