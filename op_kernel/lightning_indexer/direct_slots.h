// On the 950, the cube writes its products straight to slots in a vector core's UB.
#pragma once

#include "../common/indexer/arguments.h"
#include "lightning_indexer_tiling.h"

namespace aa::lightning_indexer {

// A slot holds a tile of keys against the heads of a group of rows. A step goes tile by tile, and then group by group.
struct SlotShape {
    __aicore__ inline explicit SlotShape(const Tiling& tiling)
        : keys(tiling.head_dim <= kUsualWidth ? kSlotKeys : kSlotKeys / 2),
          row_lines(round_up(tiling.heads_per_group, kFractalSide)),
          rows(kMaxHeadsPerGroup / row_lines),
          in_full_step(kKeyTile / keys * ceil_div(tiling.work.block_rows, rows)) {}

    int32_t keys;
    int32_t row_lines;
    int32_t rows;
    int32_t in_full_step;
};

// Both ends of one vector core's slots. The cube gives that core's number, and the core itself 0.
class DirectSlots {
public:
    __aicore__ inline DirectSlots(const HeadSumMemory& memory, int32_t vector)
        : memory_(memory), filled_id_(vector * kIdsPerVector), emptied_id_(filled_id_ + kMostSlots) {}

    // After a short step too, both cores start a round with the same slot.
    __aicore__ inline void begin_round(const SlotShape& shape) {
        slot_ = next_round_;
        next_round_ = (slot_ + shape.in_full_step) % memory_.slots;
    }

    __aicore__ inline int32_t slot() const { return slot_; }
    __aicore__ inline LocalTensor<float> current() const {
        return ub_tensor<float>(memory_.chunks + sizeof(float) * slot_ * kSlotFloats, kSlotFloats);
    }

    __aicore__ inline void begin_fill() {
        if (was_filled_[slot_]) AscendC::CrossCoreWaitFlag<kPaired, PIPE_FIX>(emptied_id_ + slot_);
        was_filled_[slot_] = true;
    }
    __aicore__ inline void end_fill() {
        AscendC::CrossCoreSetFlag<kPaired, PIPE_FIX>(filled_id_ + slot_);
        slot_ = (slot_ + 1) % memory_.slots;
    }
    __aicore__ inline void begin_use() const {
        // Only the vector pipe waits.
        AscendC::CrossCoreWaitFlag<kPaired, PIPE_V>(filled_id_ + slot_);
    }
    __aicore__ inline void end_use() {
        AscendC::CrossCoreSetFlag<kPaired, PIPE_V>(emptied_id_ + slot_);
        slot_ = (slot_ + 1) % memory_.slots;
    }
    __aicore__ inline void drain() const {
        for (int32_t slot = 0; slot < memory_.slots; ++slot) {
            if (was_filled_[slot]) AscendC::CrossCoreWaitFlag<kPaired, PIPE_FIX>(emptied_id_ + slot);
        }
    }

private:
    static constexpr uint8_t kPaired = 4;  // The mode between a cube core and one of its vector cores.
    static constexpr int32_t kIdsPerVector = 16;

    const HeadSumMemory& memory_;
    int32_t filled_id_;
    int32_t emptied_id_;
    int32_t slot_ = 0;
    int32_t next_round_ = 0;
    bool was_filled_[kMostSlots] = {};
};

}  // namespace aa::lightning_indexer
