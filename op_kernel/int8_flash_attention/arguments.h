// The kernel's arguments, and the hand-overs between a cube core and its vector cores.
#pragma once

#include "../common/attention_keys.h"
#include "int8_flash_attention_tiling.h"

namespace aa::attention {

// One worker's step in the workspace.
struct Slot {
    GlobalTensor<int32_t> scores;        // [line][kKeyTile]
    GlobalTensor<int32_t> outputs;       // [line][pitch]
    GlobalTensor<int8_t> probabilities;  // [line][kKeyTile]
};

struct Arguments {
    GM_ADDR query;
    GM_ADDR key;
    GM_ADDR value;
    GM_ADDR query_scale;
    GM_ADDR key_scale;
    GM_ADDR value_scale;
    GM_ADDR mask;
    GM_ADDR query_lengths;
    GM_ADDR key_lengths;
    GM_ADDR block_table;
    GM_ADDR sparse_indices;
    GM_ADDR out;
    GM_ADDR lse;
    GM_ADDR workspace;
    const Int8FlashAttentionTiling& tiling;

    __aicore__ inline RequestCursor requests() const { return {tiling.work, query_lengths, key_lengths}; }
    __aicore__ inline KeySource keys() const { return {tiling.work, block_table, sparse_indices}; }
    __aicore__ inline int32_t lines(const Block& block) const {
        return block.rows * static_cast<int32_t>(tiling.problem.heads_per_group);
    }
    __aicore__ inline LineRuns line_runs(const Block& block) const {
        return {block, tiling.problem.key_heads, tiling.problem.heads_per_group};
    }

    // The first of two passes only gathers statistics.
    __aicore__ inline bool weighs_values(const Lane& lane) const {
        return lane.active() && lane.pass() + 1 == tiling.work.passes;
    }

    __aicore__ inline Slot slot(int64_t worker, int32_t index) const {
        GM_ADDR scores = workspace + (worker * kSlots + index) * tiling.slot_bytes;
        GM_ADDR outputs = scores + sizeof(int32_t) * tiling.block_lines * kKeyTile;
        return {global_tensor<int32_t>(scores), global_tensor<int32_t>(outputs),
                global_tensor<int8_t>(outputs + sizeof(int32_t) * tiling.block_lines * tiling.pitch)};
    }
};

// Says that a slot is ready. No flag says that it is free again: each core starts round r + 2 only after a hand-over
// that the other made when it was done with round r.
template <uint16_t kFirstFlag, pipe_t kWriter>
struct Handover {
    __aicore__ inline static void post(int32_t slot) { AscendC::CrossCoreSetFlag<2, kWriter>(kFirstFlag + slot); }
    __aicore__ inline static void await(int32_t slot) { AscendC::CrossCoreWaitFlag<2, PIPE_MTE2>(kFirstFlag + slot); }
};

using Scores = Handover<0, PIPE_FIX>;
using Probabilities = Handover<kSlots, PIPE_MTE3>;
using Outputs = Handover<2 * kSlots, PIPE_FIX>;

// Both kinds of core do the first half of a round, then the second half of the one before, so neither waits long.
template <typename Core>
__aicore__ inline void run_rounds(Core& core, Rounds rounds) {
    Rounds previous = rounds;
    bool has_previous = false;
    for (int32_t slot = 0; rounds.active() || has_previous; slot = 1 - slot) {
        if (rounds.active()) core.first_half(rounds, slot);
        if (has_previous) core.second_half(previous, 1 - slot);
        previous = rounds;
        has_previous = rounds.active();
        rounds.advance();
    }
}

}  // namespace aa::attention
