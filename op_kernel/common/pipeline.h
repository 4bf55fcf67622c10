// Synchronisation. Each object owns both ends of its flags, so a set cannot lose its wait.
#pragma once

#include "chip.h"

namespace aa {

using AscendC::HardEvent;

// Ids 6 and 7 are the compiler's.
constexpr int32_t kLastEventId = 5;

// What the first pipe has been given so far comes before what the second is given from now on.
template <HardEvent kEvent>
__aicore__ inline void order_pipes() {
    AscendC::SetFlag<kEvent>(kLastEventId);
    AscendC::WaitFlag<kEvent>(kLastEventId);
}

__aicore__ inline void vector_barrier() {
    // Vector instructions overlap, so one that depends on an earlier one needs this between them.
    AscendC::PipeBarrier<PIPE_V>();
}

// What every vector core has stored so far comes before what any of them loads from now on. SyncAll would do, but
// the 910B offers it only to kernels that have a TPipe.
__aicore__ inline void meet_vector_cores() {
    constexpr uint8_t kAllOfOneKind = 0;
    constexpr uint16_t kFlag = 10;
    AscendC::CrossCoreSetFlag<kAllOfOneKind, PIPE_MTE3>(kFlag);
    AscendC::CrossCoreWaitFlag<kAllOfOneKind, PIPE_MTE2>(kFlag);
    // On the 950 the wait holds one pipe only, and an idle core would signal the next meeting at once.
    if constexpr (Chip::kWaitHoldsOnePipe) order_pipes<HardEvent::MTE2_MTE3>();
}

// Buffers that one pipe fills and another empties, in turn.
template <HardEvent kFilled, HardEvent kEmptied, int32_t kDepth>
class Pipeline {
public:
    // Takes the ids from `first_id` to `first_id + kDepth - 1` of both events.
    __aicore__ inline explicit Pipeline(int32_t first_id) : first_id_(first_id) {}

    __aicore__ inline int32_t begin_fill() {
        if (unclaimed_ == kDepth) {
            AscendC::WaitFlag<kEmptied>(first_id_ + fill_slot_);
        } else {
            ++unclaimed_;
        }
        return fill_slot_;
    }
    __aicore__ inline void end_fill() {
        AscendC::SetFlag<kFilled>(first_id_ + fill_slot_);
        fill_slot_ = (fill_slot_ + 1) % kDepth;
    }
    __aicore__ inline int32_t begin_use() {
        AscendC::WaitFlag<kFilled>(first_id_ + use_slot_);
        return use_slot_;
    }
    __aicore__ inline void end_use() {
        AscendC::SetFlag<kEmptied>(first_id_ + use_slot_);
        use_slot_ = (use_slot_ + 1) % kDepth;
    }
    // A flag left set would be seen by the next kernel.
    __aicore__ inline void drain() {
        for (int32_t slot = 0; slot < unclaimed_; ++slot) {
            AscendC::WaitFlag<kEmptied>(first_id_ + slot);
        }
    }

private:
    int32_t first_id_;
    int32_t fill_slot_ = 0;
    int32_t use_slot_ = 0;
    int32_t unclaimed_ = 0;  // Slots whose `kEmptied` flag nobody has waited for yet.
};

template <int32_t kDepth>
using IntoUb = Pipeline<HardEvent::MTE2_V, HardEvent::V_MTE2, kDepth>;
template <int32_t kDepth>
using OutOfUb = Pipeline<HardEvent::V_MTE3, HardEvent::MTE3_V, kDepth>;

// Slots of global memory that a cube core's Fixpipe fills and its two vector cores read. All three pass every slot.
class CubeToVectorRing {
public:
    static constexpr int32_t kFlags = 8;  // It takes the ids below this. They count, so slots can share them.

    __aicore__ inline explicit CubeToVectorRing(int32_t depth) : depth_(depth) {}

    __aicore__ inline int32_t begin_fill() {
        if (unclaimed_ == depth_) {
            AscendC::CrossCoreWaitFlag<kMode, PIPE_FIX>(kFlagsEachWay + slot_ % kFlagsEachWay);
        } else {
            ++unclaimed_;
        }
        return slot_;
    }
    __aicore__ inline void end_fill() {
        AscendC::CrossCoreSetFlag<kMode, PIPE_FIX>(slot_ % kFlagsEachWay);
        slot_ = (slot_ + 1) % depth_;
    }
    __aicore__ inline int32_t begin_use() {
        AscendC::CrossCoreWaitFlag<kMode, PIPE_MTE2>(slot_ % kFlagsEachWay);
        return slot_;
    }
    __aicore__ inline void end_use() {
        AscendC::CrossCoreSetFlag<kMode, PIPE_MTE2>(kFlagsEachWay + slot_ % kFlagsEachWay);
        slot_ = (slot_ + 1) % depth_;
    }
    __aicore__ inline void drain() {
        for (int32_t slot = 0; slot < unclaimed_; ++slot) {
            AscendC::CrossCoreWaitFlag<kMode, PIPE_FIX>(kFlagsEachWay + slot % kFlagsEachWay);
        }
    }

private:
    static constexpr uint8_t kMode = 2;  // Between a cube core and both of its vector cores.
    static constexpr int32_t kFlagsEachWay = kFlags / 2;

    int32_t depth_;
    int32_t slot_ = 0;
    int32_t unclaimed_ = 0;
};

}  // namespace aa
