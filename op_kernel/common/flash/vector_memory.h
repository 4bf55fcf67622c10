// A vector core's buffers, at the addresses that the host chose.
#pragma once

#include "../convert.h"
#include "online_softmax.h"
#include "rounds.h"

namespace aa::flash {

__aicore__ inline void store_flat(GM_ADDR tensor, int64_t first, const Bytes& source, int32_t count, int32_t size) {
    RowCopy{size, 1, count, 0, round_up(count * size, kBlockBytes)}.store(tensor, first, source);
}

// The two buffers through which the cube's results reach UB, so that one fills while the other is used.
class Ring {
public:
    // Other pipelines into UB take the event ids from this one on.
    static constexpr int32_t kFreeEventId = kSlots;

    __aicore__ inline explicit Ring(const CoreTiling& tiling)
        : floats_(ub_tensor<float>(tiling.memory.ring, kSlots * tiling.ring_floats)),
          slot_floats_(tiling.ring_floats) {}

    __aicore__ inline LocalTensor<float> begin_fill() { return floats_[pipeline_.begin_fill() * slot_floats_]; }
    __aicore__ inline void end_fill() { pipeline_.end_fill(); }
    __aicore__ inline LocalTensor<float> begin_use() { return floats_[pipeline_.begin_use() * slot_floats_]; }
    __aicore__ inline void end_use() { pipeline_.end_use(); }
    __aicore__ inline void finish() { pipeline_.drain(); }

private:
    LocalTensor<float> floats_;
    int32_t slot_floats_;
    IntoUb<kSlots> pipeline_{0};
};

// One or two buffers for a slice of weighted values. No store is ever reading the current one.
class SumsBuffers {
    static constexpr int32_t kFirstId = 2;  // 0 and 1 are the softmax's.

public:
    static constexpr int32_t kFreeEventId = kFirstId + kSlots;

    __aicore__ inline explicit SumsBuffers(const CoreTiling& tiling)
        : count_(tiling.sums_buffers),
          slice_floats_(tiling.slice_lines * tiling.pitch),
          floats_(ub_tensor<float>(tiling.memory.sums, count_ * slice_floats_)) {
        if (count_ > 1) AscendC::SetFlag<HardEvent::MTE3_V>(kFirstId + next());
    }

    __aicore__ inline LocalTensor<float> current() const { return floats_[current_ * slice_floats_]; }

    // Leaves the current buffer to the stores that have been issued, and waits for the next.
    __aicore__ inline void rotate() {
        AscendC::SetFlag<HardEvent::MTE3_V>(kFirstId + current_);
        current_ = next();
        AscendC::WaitFlag<HardEvent::MTE3_V>(kFirstId + current_);
    }
    __aicore__ inline void finish() const {
        if (count_ > 1) AscendC::WaitFlag<HardEvent::MTE3_V>(kFirstId + next());
    }

private:
    __aicore__ inline int32_t next() const { return (current_ + 1) % count_; }

    int32_t count_;
    int32_t slice_floats_;
    LocalTensor<float> floats_;
    int32_t current_ = 0;
};

// What the softmax of one step leaves for the time when the cube has weighed the values.
struct StepResult {
    Statistics statistics;
    LocalTensor<float> factors;  // From the cube's outputs to the scale of the statistics.
};

struct Scratch {
    __aicore__ inline Scratch(const CoreTiling& tiling, Ring& shared_ring)
        : ring(shared_ring),
          spread(ub_tensor<float>(tiling.memory.spread, tiling.spread_floats)),
          partial(ub_tensor<float>(tiling.memory.partial, tiling.reduced_floats)),
          own_factors(ub_tensor<float>(tiling.memory.factors, 3 * kMaxLines)),
          other_factors(own_factors[kMaxLines]),
          last_factors(own_factors[2 * kMaxLines]),
          steps_(ub_tensor<float>(tiling.memory.steps, kSlots * kStepFloats)) {}

    __aicore__ inline static Statistics statistics_in(const LocalTensor<float>& floats) {
        return {floats, floats[kMaxLines]};
    }
    __aicore__ inline StepResult step(int64_t round) const {
        const LocalTensor<float> floats = steps_[round % kSlots * kStepFloats];
        return {statistics_in(floats), floats[kStatisticsFloats]};
    }

    Ring& ring;  // An operator may use it to prepare a step, unless it requests scores ahead.
    LocalTensor<float> spread;
    LocalTensor<float> partial;
    LocalTensor<float> own_factors;
    LocalTensor<float> other_factors;
    LocalTensor<float> last_factors;  // From a finished block's weighted values to its outputs.

private:
    LocalTensor<float> steps_;
};

}  // namespace aa::flash
