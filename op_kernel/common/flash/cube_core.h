// The cube core: query . key, and a round later probabilities . value.
#pragma once

#include "rounds.h"
#include "widener.h"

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

// The right operand of one Mmad.
struct Patch {
    int32_t first;
    int32_t count;
    int32_t column;
    int32_t columns;
    int32_t member;

    __aicore__ inline int32_t rows() const { return round_up(count, kFractalSide); }
};

// A step's keys or values, cut into patches. Those that add up to one product follow each other.
template <bool kValues>
struct Patches {
    const Lane& lane;
    int64_t round;
    int32_t width;
    int32_t members;
    int32_t chunk;
    int32_t panel;

    __aicore__ inline int32_t chunks() const { return ceil_div(lane.key_count(), chunk); }
    __aicore__ inline int32_t panels() const { return ceil_div(width, panel); }
    __aicore__ inline int32_t size() const { return chunks() * panels() * members; }
    __aicore__ inline Patch at(int32_t index) const {
        const int32_t tile = index / members;
        const int32_t first = (kValues ? tile % chunks() : tile / panels()) * chunk;
        const int32_t column = (kValues ? tile / chunks() : tile % panels()) * panel;
        return {first, smaller(chunk, lane.key_count() - first), column, smaller(panel, width - column),
                index % members};
    }
};

// `Operands` loads queries, keys and values into L1. A team's key heads lie side by side in one tile.
// Keys and values are stored as `Stored`, which is T or int8. The probabilities are of type T.
template <typename Stored, typename T, typename Operands>
class CubeCore {
public:
    __aicore__ inline CubeCore(const Plan& plan, const Operands& operands)
        : plan_(plan), tiling_(plan.tiling), operands_(operands), members_(tiling_.team / tiling_.key_sharers) {}

    __aicore__ inline void run() {
        run_rounds(*this, Rounds(plan_.requests(), plan_.shares(), AscendC::GetBlockIdx()));
        held_.drain();
        widener_.finish();
        cube_.finish();
    }

    __aicore__ inline void prepare(const Rounds&, int64_t) const {}

    __aicore__ inline void first_half(const Rounds& rounds, int64_t round, const Rounds*) {
        operands_.await(round);
        for (int32_t leader = 0; leader < kVectorsPerCube; leader += tiling_.team) {
            if (!rounds.lanes[leader].active()) continue;
            if (operands_.has_float_queries()) {
                score<T>(&rounds.lanes[leader], round);
            } else {
                score<Stored>(&rounds.lanes[leader], round);
            }
        }
        Scores::post(round);
    }

    __aicore__ inline void second_half(const Rounds& rounds, int64_t round, const Rounds&) {
        // The values need not wait for the probabilities, once the first hand-over has brought the identity.
        if (round > 0 && plan_.weighs_values(rounds.lanes[0])) widen_until(value_patches(rounds.lanes[0], round), 2);
        Probabilities::await(round);
        for (int32_t leader = 0; leader < kVectorsPerCube; leader += tiling_.team) {
            if (plan_.weighs_values(rounds.lanes[leader])) weigh_values(&rounds.lanes[leader], round);
        }
        Outputs::post(round);
    }

private:
    static constexpr bool kWidens = sizeof(Stored) == 1;
    static constexpr int64_t kNoQueries = -1;
    static constexpr int32_t kChunk = 128;  // Keys of one Mmad.
    static constexpr int32_t kMostLines = kWidens ? kMaxLinesBesideWidening : kMaxLines;
    static constexpr int32_t kMostHeldColumns = kWidens ? kKeyTile : 512 + 64;

    using Cube = CubeUnit<kMostLines * kMostHeldColumns * sizeof(T), kMostLines * kChunk * sizeof(float)>;

    // Against widened keys, a query is the sum of two terms, which lie side by side.
    template <typename Query>
    __aicore__ inline void score(const Lane* team, int64_t round) {
        constexpr int32_t kTerms = sizeof(Query) / sizeof(Stored);
        constexpr int32_t kPanel = kPanelBytes / sizeof(Query);
        const int32_t lines = plan_.lines(team->block()) * tiling_.key_sharers;
        const int32_t rows = round_up(lines, kFractalSide);
        const int32_t slot = held_.begin_fill();
        const NzTile<Query> queries = Cube::template held_tile<Query>(slot, members_ * rows, kTerms * tiling_.depth);
        // A team's queries and probabilities take the two buffers in turn, so the queries outlast a step.
        const int64_t group = team->block().group(0, tiling_.work.key_heads);
        for (int32_t member = 0; member < members_ && held_group_[slot] != group; ++member) {
            operands_.load_queries(queries, member * rows, team[member]);
        }
        held_group_[slot] = group;
        held_.end_fill();
        held_.begin_use();
        const bool two_chunks_fit =
            sizeof(Query) == 1 && 2 * rows <= kMostLines && 2 * members_ * tiling_.depth <= kPanel;
        const Patches<false> patches{*team, round, tiling_.depth, members_, two_chunks_fit ? 2 * kChunk : kChunk,
                                     kPanel};
        for (int32_t index = 0; index < patches.size(); ++index) {
            const Patch patch = begin_patch<Query>(patches, index);
            for (int32_t term = 0; term < kTerms; ++term) {
                cube_.multiply(queries.some_columns(term * tiling_.depth + patch.column, patch.columns),
                               patch.member * rows, lines, patch.rows(), patch.column > 0 || term > 0);
            }
            cube_.end_right();
            if (patch.column + patch.columns < tiling_.depth) continue;
            const auto scores =
                global_tensor<typename ProductOf<Query>::Type>(plan_.slot(team[patch.member].worker, round).scores);
            cube_.store(scores[patch.first], lines, patch.rows(), tiling_.step_keys, false);
        }
        held_.end_use();
    }

    __aicore__ inline void weigh_values(const Lane* team, int64_t round) {
        const int32_t lines = plan_.lines(team->block()) * tiling_.key_sharers;
        const int32_t rows = round_up(lines, kFractalSide);
        const int32_t buffer = held_.begin_fill();
        held_group_[buffer] = kNoQueries;
        const NzTile<T> weights = Cube::template held_tile<T>(buffer, members_ * rows, team->key_count());
        for (int32_t member = 0; member < members_; ++member) {
            const Slot slot = plan_.slot(team[member].worker, round);
            weights.load(member * rows, global_tensor<T>(slot.probabilities), lines, tiling_.step_keys);
        }
        held_.end_fill();
        held_.begin_use();
        const Patches<true> patches = value_patches(*team, round);
        for (int32_t index = 0; index < patches.size(); ++index) {
            const Patch patch = begin_patch<T>(patches, index);
            cube_.multiply(weights.some_columns(patch.first, patch.count), patch.member * rows, lines, patch.columns,
                           patch.first > 0, patch.member);
            cube_.end_right();
            if (patch.first + patch.count < team->key_count() || patch.member + 1 < members_) continue;
            cube_.begin_store();
            for (int32_t member = 0; member < members_; ++member) {
                const GlobalTensor<float> outputs =
                    global_tensor<float>(plan_.slot(team[member].worker, round).outputs);
                cube_.store_part(outputs[patch.column], member, lines, patch.columns, tiling_.pitch, false);
            }
            cube_.end_store();
        }
        held_.end_use();
    }

    // Makes a patch the right operand. Widening runs one patch ahead.
    template <typename Operand, bool kValues>
    __aicore__ inline Patch begin_patch(const Patches<kValues>& patches, int32_t index) {
        const Patch patch = patches.at(index);
        if constexpr (sizeof(Operand) == sizeof(Stored)) {
            cube_.template use_as_right<kValues>(stream(patches, patch), patch.member, members_);
        } else {
            widen_until(patches, index + 2);
            if (index + 1 == patches.size()) widened_ = 0;
            widener_.template use_as_right<kValues>(patch.rows(), patch.columns);
        }
        return patch;
    }

    template <bool kValues>
    __aicore__ inline void widen_until(const Patches<kValues>& patches, int32_t end) {
        if constexpr (kWidens) {
            widener_.load_identity(operands_.identity());
            for (; widened_ < smaller(end, patches.size()); ++widened_) {
                const Patch patch = patches.at(widened_);
                widener_.widen(stream(patches, patch), patch.member, members_);
            }
        }
    }

    __aicore__ inline Patches<true> value_patches(const Lane& lane, int64_t round) const {
        return {lane, round, tiling_.width, members_, kChunk, kPanelBytes / sizeof(T)};
    }

    // The tile that holds the patch, and those of the team's other member.
    template <bool kValues>
    __aicore__ inline const NzTile<Stored>& stream(const Patches<kValues>& patches, const Patch& patch) {
        if (patch.member > 0) return streamed_;
        streamed_ = cube_.template begin_stream<Stored>(patch.rows(), members_ * patch.columns);
        const Chunk chunk{patches.lane, patches.round, patch.first, patch.count, patch.column};
        if constexpr (kValues) {
            operands_.load_values(streamed_, chunk);
        } else {
            operands_.load_keys(streamed_, chunk);
        }
        return streamed_;
    }

    const Plan& plan_;
    const CoreTiling& tiling_;
    const Operands& operands_;
    int32_t members_;  // Those who share their keys count as one.
    int64_t held_group_[2] = {kNoQueries, kNoQueries};
    Cube cube_;
    Widener<Cube> widener_{cube_};
    int32_t widened_ = 0;  // Patches of the product at hand.
    NzTile<Stored> streamed_ = {};
    IntoL1<2> held_{Cube::kHeldEventId};
};

}  // namespace aa::flash
