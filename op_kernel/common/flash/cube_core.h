// The cube core: query . key, and a round later probabilities . value.
#pragma once

#include "../cube_unit.h"
#include "rounds.h"

namespace aa::flash {

// Some keys of a step, from one of their columns on.
struct Chunk {
    const Lane& lane;
    int64_t round;
    int32_t first;
    int32_t count;
    int32_t column;
};

// Loads a block's lines of a tensor whose heads are as wide as the tile.
template <typename T>
__aicore__ inline void load_lines(const NzTile<T>& tile, int32_t first_row, GM_ADDR tensor, const LineRuns& runs) {
    for (int32_t run = 0; run < runs.count; ++run) {
        tile.load(first_row + run * runs.length, global_tensor<T>(tensor)[runs.first_head(run) * tile.columns],
                  runs.length, runs.head_step * tile.columns);
    }
}

// `Operands` loads queries, keys and values into L1. A team's key heads lie side by side in one tile.
template <typename T, typename Sum, typename Operands>
class CubeCore {
public:
    __aicore__ inline CubeCore(const Plan& plan, const Operands& operands)
        : plan_(plan), tiling_(plan.tiling), operands_(operands), members_(tiling_.team / tiling_.key_sharers) {}

    __aicore__ inline void run() {
        run_rounds(*this, Rounds(plan_.requests(), plan_.shares(), AscendC::GetBlockIdx()));
        held_.drain();
        cube_.finish();
    }

    __aicore__ inline void prepare(const Rounds&, int64_t) const {}

    __aicore__ inline void first_half(const Rounds& rounds, int64_t round) {
        Operands::await(round);
        for (int32_t leader = 0; leader < kVectorsPerCube; leader += tiling_.team) {
            if (rounds.lanes[leader].active()) score(&rounds.lanes[leader], round);
        }
        Scores::post(round);
    }

    __aicore__ inline void second_half(const Rounds& rounds, int64_t round, const Rounds&) {
        Probabilities::await(round);
        for (int32_t leader = 0; leader < kVectorsPerCube; leader += tiling_.team) {
            if (plan_.weighs_values(rounds.lanes[leader])) weigh_values(&rounds.lanes[leader], round);
        }
        Outputs::post(round);
    }

private:
    using Cube = CubeUnit<T, Sum, 144 * 1024>;  // 128 heads of 512 + 64.
    using Tile = NzTile<T>;

    static constexpr int64_t kNoQueries = -1;
    static constexpr int32_t kPanel = kPanelBytes / sizeof(T);
    static constexpr int32_t kChunk = 128;                // Keys of one Mmad.
    static constexpr int32_t kMaxLinesForTwoChunks = 64;  // A product has at most 128 x 128 elements.

    __aicore__ inline int32_t chunk_for(int32_t columns) const {
        return sizeof(T) == 1 && members_ * columns <= kPanel / 2 ? 2 * kChunk : kChunk;
    }

    __aicore__ inline void score(const Lane* team, int64_t round) {
        const int32_t lines = plan_.lines(team->block()) * tiling_.key_sharers;
        const int32_t rows = round_up(lines, kFractalSide);
        const int32_t slot = held_.begin_fill();
        const Tile queries = Cube::held_tile(slot, members_ * rows, tiling_.depth);
        // A team's queries and probabilities take the two buffers in turn, so the queries outlast a step.
        const int64_t group = team->block().group(0, tiling_.work.key_heads);
        for (int32_t member = 0; member < members_ && held_group_[slot] != group; ++member) {
            operands_.load_queries(queries, member * rows, team[member].block());
        }
        held_group_[slot] = group;
        held_.end_fill();
        held_.begin_use();
        const int32_t chunk = lines <= kMaxLinesForTwoChunks ? chunk_for(tiling_.depth) : kChunk;
        for (int32_t first = 0; first < team->key_count(); first += chunk) {
            const int32_t count = smaller(chunk, team->key_count() - first);
            for (int32_t column = 0; column < tiling_.depth; column += kPanel) {
                const int32_t columns = smaller(kPanel, tiling_.depth - column);
                const Tile keys = cube_.begin_right(round_up(count, kFractalSide), members_ * columns);
                operands_.load_keys(keys, {*team, round, first, count, column});
                for (int32_t member = 0; member < members_; ++member) {
                    cube_.use_as_right(keys, member, members_);
                    cube_.multiply(queries.some_columns(column, columns), member * rows, lines, keys.rows, column > 0);
                    cube_.end_right();
                    if (column + columns < tiling_.depth) continue;
                    const GlobalTensor<Sum> scores = global_tensor<Sum>(plan_.slot(team[member].worker, round).scores);
                    cube_.store(scores[first], lines, keys.rows, tiling_.step_keys, false);
                }
            }
        }
        held_.end_use();
    }

    __aicore__ inline void weigh_values(const Lane* team, int64_t round) {
        const int32_t lines = plan_.lines(team->block()) * tiling_.key_sharers;
        const int32_t rows = round_up(lines, kFractalSide);
        const int32_t buffer = held_.begin_fill();
        held_group_[buffer] = kNoQueries;
        const Tile weights = Cube::held_tile(buffer, members_ * rows, team->key_count());
        for (int32_t member = 0; member < members_; ++member) {
            const Slot slot = plan_.slot(team[member].worker, round);
            weights.load(member * rows, global_tensor<T>(slot.probabilities), lines, tiling_.step_keys);
        }
        held_.end_fill();
        held_.begin_use();
        const int32_t chunk = chunk_for(tiling_.width);
        for (int32_t column = 0; column < tiling_.width; column += kPanel) {
            const int32_t columns = smaller(kPanel, tiling_.width - column);
            const int32_t padded = round_up(columns, Tile::kStripWidth);
            for (int32_t first = 0; first < team->key_count(); first += chunk) {
                const int32_t count = smaller(chunk, team->key_count() - first);
                const Tile values = cube_.begin_right(round_up(count, Tile::kStripWidth), members_ * columns);
                operands_.load_values(values, {*team, round, first, count, column});
                for (int32_t member = 0; member < members_; ++member) {
                    cube_.template use_as_right<true>(values, member, members_);
                    cube_.multiply(weights.some_columns(first, count), member * rows, lines, padded, first > 0, member);
                    cube_.end_right();
                }
            }
            cube_.begin_store();
            for (int32_t member = 0; member < members_; ++member) {
                const GlobalTensor<Sum> outputs = global_tensor<Sum>(plan_.slot(team[member].worker, round).outputs);
                cube_.store_part(outputs[column], member, lines, padded, tiling_.pitch, false);
            }
            cube_.end_store();
        }
        held_.end_use();
    }

    const Plan& plan_;
    const CoreTiling& tiling_;
    const Operands& operands_;
    int32_t members_;  // Those who share their keys count as one.
    int64_t held_group_[2] = {kNoQueries, kNoQueries};
    Cube cube_;
    IntoL1<2> held_{Cube::kHeldEventId};
};

}  // namespace aa::flash
