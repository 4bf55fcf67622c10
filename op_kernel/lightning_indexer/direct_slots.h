// On the 950, the cube writes its products straight to slots in a vector core's UB.
#pragma once

#include "../common/indexer/arguments.h"
#include "lightning_indexer_tiling.h"

namespace aa::lightning_indexer {

// Both ends of one vector core's slots. The cube gives that core's number, and the core itself 0.
class DirectSlots {
public:
    __aicore__ inline DirectSlots(const HeadSumMemory& memory, int32_t vector)
        : memory_(memory), filled_id_(vector * kIdsPerVector), emptied_id_(filled_id_ + kMostSlots) {}

    __aicore__ inline LocalTensor<float> current() const {
        return ub_tensor<float>(memory_.chunks + sizeof(float) * slot_ * kSlotFloats, kSlotFloats);
    }

    __aicore__ inline void begin_fill() {
        if (unclaimed_ == memory_.slots) {
            AscendC::CrossCoreWaitFlag<kPaired, PIPE_FIX>(emptied_id_ + slot_);
        } else {
            ++unclaimed_;
        }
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
        for (int32_t slot = 0; slot < unclaimed_; ++slot) {
            AscendC::CrossCoreWaitFlag<kPaired, PIPE_FIX>(emptied_id_ + slot);
        }
    }

private:
    static constexpr uint8_t kPaired = 4;  // The mode between a cube core and one of its vector cores.
    static constexpr int32_t kIdsPerVector = 16;
    static constexpr int32_t kSlotFloats = kSlotHeads * kKeyTile;

    const HeadSumMemory& memory_;
    int32_t filled_id_;
    int32_t emptied_id_;
    int32_t slot_ = 0;
    int32_t unclaimed_ = 0;
};

}  // namespace aa::lightning_indexer
