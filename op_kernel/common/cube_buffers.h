// A cube core's buffers, and the pipelines between them.
#pragma once

#include "tensors.h"

namespace aa {

// Equal buffers, one after the other.
template <AscendC::TPosition kPosition, typename T, uint32_t kStart, int32_t kSlots, uint32_t kElements>
struct Buffers {
    static constexpr int32_t kCount = kSlots;
    static constexpr uint32_t kEnd = kStart + kSlots * kElements * sizeof(T);

    __aicore__ inline static LocalTensor<T> at(int32_t slot) {
        return LocalTensor<T>(kPosition, kStart + slot * kElements * sizeof(T), kElements);
    }
};

template <int32_t kDepth>
using IntoL1 = Pipeline<HardEvent::MTE2_MTE1, HardEvent::MTE1_MTE2, kDepth>;
template <int32_t kDepth>
using IntoL0 = Pipeline<HardEvent::MTE1_M, HardEvent::M_MTE1, kDepth>;
template <int32_t kDepth>
using OutOfL0c = Pipeline<HardEvent::M_FIX, HardEvent::FIX_M, kDepth>;

}  // namespace aa
