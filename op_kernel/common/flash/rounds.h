// What a cube core and its vector cores agree on: the work, the workspace, and the hand-overs of each round.
#pragma once

#include "core_tiling.h"
#include "keys.h"

namespace aa::flash {

// On a vector core, that of its cube core.
__aicore__ inline int64_t cube_index() {
    if ASCEND_IS_AIC {
        return AscendC::GetBlockIdx();
    }
    return AscendC::GetBlockIdx() / kVectorsPerCube;
}

// One worker's step in the workspace.
struct Slot {
    GM_ADDR scores;         // [line][step_keys]
    GM_ADDR outputs;        // [line][pitch]
    GM_ADDR probabilities;  // [line][step_keys]
};

struct Plan {
    GM_ADDR query_lengths;
    GM_ADDR key_lengths;
    GM_ADDR block_table;
    GM_ADDR sparse_indices;
    GM_ADDR out;
    GM_ADDR workspace;
    const CoreTiling& tiling;
    bool gathers = false;  // Whether the vector cores copy keys to the workspace for the cube.
    const JoinedKeys* joined = nullptr;
    GM_ADDR entry_table = nullptr;
    bool deals = false;

    __aicore__ inline RequestCursor requests() const { return {tiling.work, query_lengths, key_lengths}; }
    __aicore__ inline Shares shares() const {
        return share_out(requests(), {tiling.step_keys, tiling.team, {}, deals, joined});
    }
    __aicore__ inline KeySource keys() const { return {&tiling, joined, block_table, entry_table, sparse_indices}; }
    __aicore__ inline int32_t lines(const Block& block) const { return block.rows * tiling.heads_per_group; }
    __aicore__ inline LineRuns line_runs(const Block& block) const {
        return {block, tiling.work.key_heads, tiling.heads_per_group};
    }

    // The first of two passes only gathers statistics.
    __aicore__ inline bool weighs_values(const Lane& lane) const {
        return lane.active() && lane.pass() + 1 == tiling.work.passes;
    }

    // The softmax of a block's only step is final, so the cube can write the outputs itself. That needs one key head.
    __aicore__ inline bool finishes_at_once(const Lane& lane) const {
        return joined != nullptr && lane.block().steps == 1;
    }
    __aicore__ inline bool accumulates(const Lane& lane) const {
        return weighs_values(lane) && !finishes_at_once(lane);
    }

    // The long steps of single rows fill most of L2, and the rows' queries and outputs would push them out of it.
    __aicore__ inline bool streams_rows() const {
        return joined == nullptr && tiling.step_keys > kKeyTile && tiling.work.block_rows == 1;
    }

    __aicore__ inline Slot slot(int64_t worker, int64_t round) const {
        // A team's lines follow one another in each part.
        GM_ADDR team = workspace + worker / tiling.team * tiling.team * tiling.worker_bytes;
        const int64_t lines = int64_t{tiling.team} * tiling.block_lines;
        const int64_t line = worker % tiling.team * tiling.block_lines;
        const int64_t own = (round % kSlots * lines + line) * tiling.step_keys;
        GM_ADDR probabilities = team + sizeof(float) * kSlots * lines * tiling.step_keys;
        GM_ADDR outputs = probabilities + kProbabilityBytes * kSlots * lines * tiling.step_keys;
        return {team + sizeof(float) * own,
                outputs + sizeof(float) * (round % tiling.output_slots * lines + line) * tiling.pitch,
                probabilities + kProbabilityBytes * own};
    }
};

// Says that a slot is ready. No flag says that it is free again: each core starts round r + 2 only after a hand-over
// that the other made when it was done with round r.
template <uint16_t kFirstFlag, pipe_t kWriter>
struct Handover {
    __aicore__ inline static void post(int64_t round) { AscendC::CrossCoreSetFlag<2, kWriter>(flag(round)); }
    __aicore__ inline static void await(int64_t round) { AscendC::CrossCoreWaitFlag<2, PIPE_MTE2>(flag(round)); }

private:
    __aicore__ inline static uint16_t flag(int64_t round) { return kFirstFlag + round % kSlots; }
};

using Scores = Handover<0, PIPE_FIX>;
using Probabilities = Handover<kSlots, PIPE_MTE3>;
using Outputs = Handover<2 * kSlots, PIPE_FIX>;
using Prepared = Handover<3 * kSlots, PIPE_MTE3>;  // Operands of the first product.

// Each kind of core prepares the next round, does the first half of this one, and then the second half of the one
// before, so neither waits long for the other. Each half also gets the round whose half comes next.
template <typename Core>
__aicore__ inline void run_rounds(Core& core, Rounds next) {
    Rounds current = next;
    Rounds previous = next;
    bool has_current = false;
    bool has_previous = false;
    for (int64_t round = -1; next.active() || has_current || has_previous; ++round) {
        if (next.active()) core.prepare(next, round + 1);
        if (has_current) core.first_half(current, round, has_previous ? &previous : nullptr);
        if (has_previous) core.second_half(previous, round - 1, next);
        previous = current;
        has_previous = has_current;
        current = next;
        has_current = next.active();
        next.advance();
    }
}

}  // namespace aa::flash
