// The arguments that the loss and its gradient share, and their places in the workspace.
#pragma once

#include "../sequences.h"
#include "tiling.h"

namespace aa::kl {

// Absent tensors are null.
struct Arguments {
    GM_ADDR index_query;
    GM_ADDR index_key;
    GM_ADDR weights;
    GM_ADDR query;
    GM_ADDR key;
    GM_ADDR sparse_indices;
    GM_ADDR query_lengths;
    GM_ADDR key_lengths;
    GM_ADDR query_rope;
    GM_ADDR key_rope;
    GM_ADDR workspace;
    const KlTiling& tiling;

    __aicore__ inline bool is_listed() const { return tiling.problem.sparse_count != kNotListed; }
    __aicore__ inline RequestCursor requests() const { return {tiling.work, query_lengths, key_lengths}; }

    __aicore__ inline GM_ADDR slot(const Ring& ring, int64_t worker, int64_t number, int32_t slots = kSlots) const {
        return workspace + worker * tiling.worker_bytes + ring.offset + number % slots * ring.slot_bytes;
    }
    // [64 keys][line][key]
    __aicore__ inline GlobalTensor<float> products(int64_t worker, int64_t round) const {
        return global_tensor<float>(slot(tiling.products, worker, round));
    }
    __aicore__ inline GM_ADDR gathered(int64_t worker, int64_t round) const {
        return slot(tiling.gathered, worker, round, tiling.gathered_slots);
    }

    // In a tensor [B, N2, S1, group]. `key_head` counts over all selections.
    __aicore__ inline int64_t first_statistic(int64_t row, int64_t key_head) const {
        const KlProblem& problem = tiling.problem;
        const int64_t rows = problem.sequences.query_rows;
        return ((row / rows * problem.selections * problem.key_heads + key_head) * rows + row % rows) *
               problem.heads_per_group;
    }
};

// No flag says that a slot is free. Each core's next signal follows all that it has read in the rounds before.
template <uint16_t kFlag, pipe_t kWriter>
struct Signal {
    __aicore__ inline static void post() { AscendC::CrossCoreSetFlag<2, kWriter>(kFlag); }
    __aicore__ inline static void await() { AscendC::CrossCoreWaitFlag<2, PIPE_MTE2>(kFlag); }
};

using Gathered = Signal<0, PIPE_MTE3>;
using Multiplied = Signal<1, PIPE_FIX>;

}  // namespace aa::kl
