// A vector core's buffers, at the addresses that the host chose.
#pragma once

#include "../common/convert.h"
#include "../common/online_softmax.h"
#include "arguments.h"

namespace aa::attention {

// One buffer through which everything but the scores reaches UB.
class Inbox {
public:
    __aicore__ inline explicit Inbox(const Int8FlashAttentionTiling& tiling)
        : bytes(ub_tensor<uint8_t>(tiling.memory.arrivals, tiling.arrival_bytes)) {}

    __aicore__ inline void open() { pipeline_.begin_fill(); }
    __aicore__ inline void deliver() {
        pipeline_.end_fill();
        pipeline_.begin_use();
    }
    __aicore__ inline void release() { pipeline_.end_use(); }
    __aicore__ inline void finish() { pipeline_.drain(); }

    Bytes bytes;

private:
    IntoUb<1> pipeline_{kSlots};
};

// What the softmax of one step leaves for the time when the cube has weighed the values.
struct StepResult {
    Statistics statistics;
    LocalTensor<float> factors;  // From the int32 outputs to the scale of the statistics.
};

struct Scratch {
    __aicore__ inline explicit Scratch(const Int8FlashAttentionTiling& tiling)
        : spread(ub_tensor<float>(tiling.memory.spread, tiling.spread_floats)),
          partial(ub_tensor<float>(tiling.memory.partial, tiling.tile_lines * kFloatLanes)),
          own_factors(ub_tensor<float>(tiling.memory.weights, 2 * kMaxLines)),
          other_factors(own_factors[kMaxLines]),
          steps_(ub_tensor<float>(tiling.memory.steps, kSlots * kStepFloats)) {}

    __aicore__ inline static Statistics statistics_in(const LocalTensor<float>& floats) {
        return {floats, floats[kMaxLines]};
    }
    __aicore__ inline StepResult step(int32_t slot) const {
        return {statistics_in(steps_[slot * kStepFloats]), steps_[slot * kStepFloats + kStatisticsFloats]};
    }

    LocalTensor<float> spread;
    LocalTensor<float> partial;
    LocalTensor<float> own_factors;
    LocalTensor<float> other_factors;

private:
    LocalTensor<float> steps_;
};

}  // namespace aa::attention
