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
    static constexpr int32_t kSlotFloats = kSlotHeads * kChunkPitch;

    const HeadSumMemory& memory_;
    int32_t filled_id_;
    int32_t emptied_id_;
    int32_t slot_ = 0;
    int32_t unclaimed_ = 0;
};

// What RingChunks is on the 910B. Rounds and steps mean nothing here, as each slot has its own flags.
class DirectChunks {
public:
    __aicore__ inline DirectChunks(const Arguments& arguments, const HeadSumMemory& memory)
        : heads_(arguments.tiling.heads_per_group), slots_(memory, 0) {}

    __aicore__ inline void await_cube() {}
    __aicore__ inline void release_cube() {}
    __aicore__ inline void begin_chunks(int32_t /*rows*/, int32_t /*width*/) {}
    __aicore__ inline void finish() {}

    __aicore__ inline LocalTensor<float> take_chunk(int32_t head) {
        if (head % kSlotHeads == 0) {
            slots_.begin_use();
        }
        return slots_.current()[head % kSlotHeads * kChunkPitch];
    }
    __aicore__ inline void release_chunk(int32_t head) {
        const int32_t next = head + kChunkHeads;
        if (next % kSlotHeads != 0 && next < heads_) return;
        slots_.end_use();
    }

private:
    int32_t heads_;
    DirectSlots slots_;
};

}  // namespace aa::lightning_indexer
