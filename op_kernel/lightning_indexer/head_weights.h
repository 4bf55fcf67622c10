// Brings a block's weights to UB, for a vector core that sums the heads.
#pragma once

#include "../common/indexer/arguments.h"
#include "lightning_indexer_tiling.h"

namespace aa::lightning_indexer {

// Returns [rows][kMaxHeadsPerGroup].
template <typename Weight>
__aicore__ inline LocalTensor<float> load_head_weights(const Arguments& arguments, const HeadSumMemory& memory,
                                                       const Block& block) {
    const int32_t count = block.rows * kMaxHeadsPerGroup;
    const LocalTensor<Weight> raw = ub_tensor<Weight>(memory.raw_weights, count);
    const AscendC::DataCopyExtParams one_row(1, arguments.tiling.heads_per_group * sizeof(Weight), 0, 0, 0);
    order_pipes<HardEvent::V_MTE2>();
    for (int32_t row = 0; row < block.rows; ++row) {
        const GlobalTensor<Weight> source = global_tensor<Weight>(arguments.weights)[arguments.first_head(block, row)];
        AscendC::DataCopyPad(raw[row * kMaxHeadsPerGroup], source, one_row, AscendC::DataCopyPadExtParams<Weight>());
    }
    order_pipes<HardEvent::MTE2_V>();
    if constexpr (sizeof(Weight) == sizeof(float)) {
        return raw;
    } else {
        const LocalTensor<float> floats = ub_tensor<float>(memory.float_weights, count);
        AscendC::Cast(floats, raw, AscendC::RoundMode::CAST_NONE, count);
        vector_barrier();
        return floats;
    }
}

}  // namespace aa::lightning_indexer
