// The kernel's arguments, and its workspace: a ring of projected tokens, then the pooled entries.
#pragma once

#include "../common/tensors.h"
#include "aa_compressor_tiling.h"

namespace aa::aa_compressor {

// A cube core stores a round only after the vector cores have begun the one before.
constexpr int32_t kRoundsAhead = 1;

struct Arguments {
    GM_ADDR x;
    GM_ADDR wkv;
    GM_ADDR wgate;
    GM_ADDR state;
    GM_ADDR ape;
    GM_ADDR norm_weight;
    GM_ADDR rope_sin;
    GM_ADDR rope_cos;
    GM_ADDR table;
    GM_ADDR cu_seqlens;
    GM_ADDR seqused;
    GM_ADDR start_pos;
    GM_ADDR result;
    GM_ADDR workspace;
    const AaCompressorTiling& tiling;

    // Of the state and of the ring.
    __aicore__ inline int32_t row_floats() const { return 2 * tiling.problem.channels; }

    __aicore__ inline GlobalTensor<float> projected(int32_t token) const {
        return global_tensor<float>(workspace)[static_cast<int64_t>(token % tiling.ring_tokens) * row_floats()];
    }

    __aicore__ inline GlobalTensor<float> pooled(int64_t row) const {
        const int64_t ring_floats = static_cast<int64_t>(tiling.ring_tokens) * row_floats();
        return global_tensor<float>(workspace)[ring_floats + row * tiling.problem.width];
    }

    // Page 0 stands for none, and so does whatever is out of range.
    __aicore__ inline int64_t page_of(int64_t request, int32_t position) const {
        const CompressorProblem& problem = tiling.problem;
        const int32_t index = position / problem.page_size;
        if (index >= problem.table_width) return 0;
        const int32_t page = global_tensor<int32_t>(table).GetValue(request * problem.table_width + index);
        return page > 0 && page < problem.pages ? page : 0;
    }

    __aicore__ inline GlobalTensor<float> state_row(int64_t page, int64_t row) const {
        return global_tensor<float>(state)[page * tiling.problem.page_stride + row * row_floats()];
    }
};

}  // namespace aa::aa_compressor
