// The cube core: query . key, and a round later probabilities . value.
#pragma once

#include "feed.h"
#include "widener.h"

namespace aa::flash {

// `Operands` loads queries, keys and values into L1. A team's key heads lie side by side in one tile.
// Keys and values are stored as `Stored`, which is T or int8. The probabilities are of type T.
template <typename Stored, typename T, typename Operands>
class CubeCore {
public:
    __aicore__ inline CubeCore(const Plan& plan, const Operands& operands)
        : plan_(plan), tiling_(plan.tiling), operands_(operands), members_(tiling_.team / tiling_.key_sharers) {}

    __aicore__ inline void run(const Rounds& rounds) {
        run_rounds(*this, rounds);
        for (IntoL1<1>& buffer : held_) buffer.drain();
        widener_.finish();
        cube_.finish();
    }

    __aicore__ inline void prepare(const Rounds&, int64_t) const {}

    __aicore__ inline void first_half(Rounds& rounds, int64_t round, const Rounds* previous) {
        operands_.begin_round(rounds, round);
        for (int32_t leader = 0; leader < kVectorsPerCube; leader += tiling_.team) {
            const Patches patches = key_patches(&rounds, leader, round);
            if (patches.team == nullptr) continue;
            Patches following = key_patches(&rounds, leader + tiling_.team, round);
            if (following.team == nullptr) following = value_patches(previous, 0, round - 1);
            if (operands_.has_float_queries()) {
                score<T>(patches, following);
            } else {
                score<Stored>(patches, following);
            }
        }
        operands_.end_round(round);
        Scores::post(round);
    }

    __aicore__ inline void second_half(const Rounds& rounds, int64_t round, const Rounds& next) {
        // The values need not wait for the probabilities.
        if (widener_.has_identity())
            widen_until(value_patches(&rounds, 0, round), 2, after_values(rounds, 0, round, next));
        if constexpr (!kWidens) feed_.start(value_patches(&rounds, 0, round));
        Probabilities::await(round);
        for (int32_t leader = 0; leader < kVectorsPerCube; leader += tiling_.team) {
            const Patches patches = value_patches(&rounds, leader, round);
            if (patches.team != nullptr) weigh_values(patches, after_values(rounds, leader, round, next));
        }
        Outputs::post(round);
    }

private:
    static constexpr bool kWidens = sizeof(Stored) == 1;
    static constexpr int64_t kNoQueries = -1;
    static constexpr int32_t kChunk = 128;  // Keys of one Mmad.
    static constexpr int32_t kMostLines = kWidens ? kMaxLinesBesideWidening : kMaxLines;
    static constexpr int32_t kMostHeldColumns = kWidens ? kKeyTile : 512 + 64;

    static constexpr int32_t kHeldElements = kMostLines * kMostHeldColumns;

    using Cube = CubeUnit<kHeldElements * sizeof(T), kMostLines * kChunk * sizeof(float)>;

    // The two buffers for left operands are filled in turn.
    __aicore__ inline int32_t begin_holding() {
        last_held_ = 1 - last_held_;
        held_[last_held_].begin_fill();
        return last_held_;
    }

    // Against widened keys, a query is the sum of two terms, which lie side by side.
    template <typename Query>
    __aicore__ inline void score(const Patches& patches, const Patches& following) {
        constexpr int32_t kTerms = kWidens && sizeof(Query) == 2 ? 2 : 1;
        const Lane* team = patches.team;
        const int32_t lines = plan_.lines(team->block()) * tiling_.key_sharers;
        const int32_t rows = round_up(lines, kFractalSide);
        const int32_t slot = begin_holding();
        const NzTile<Query> queries = Cube::template held_tile<Query>(slot, members_ * rows, kTerms * tiling_.depth);
        // A team's queries and probabilities take the two buffers in turn, so the queries outlast a step.
        const int64_t group = team->block().group(0, tiling_.work.key_heads);
        for (int32_t member = 0; member < members_ && held_group_[slot] != group; ++member) {
            operands_.load_queries(queries, member * rows, team[member]);
        }
        held_group_[slot] = group;
        if constexpr (kTerms > 1) widener_.load_identity(operands_.identity());
        held_[slot].end_fill();
        held_[slot].begin_use();
        for (int32_t index = 0; index < patches.size(); ++index) {
            const Patch patch = begin_patch<Query, false>(patches, index, following);
            for (int32_t term = 0; term < kTerms; ++term) {
                cube_.multiply(queries.some_columns(term * tiling_.depth + patch.column, patch.columns),
                               patch.member * rows, lines, patch.rows(), patch.column > 0 || term > 0);
            }
            cube_.end_right();
            // Fixpipe works in order, and the cube would wait for strips that came after the scores.
            if (kTerms > 1 && index + 1 < patches.size()) widen_until(patches, index + 3, following);
            if (patch.column + patch.columns < tiling_.depth) continue;
            const auto scores = global_tensor<typename ProductOf<Query>::Type>(
                plan_.slot(team[patch.member].worker, patches.round).scores);
            cube_.store(scores[patch.first], lines, patch.rows(), tiling_.step_keys, false);
        }
        held_[slot].end_use();
    }

    // The probabilities of a long step take both buffers, and the later keys' start at `cut`.
    __aicore__ inline void weigh_values(const Patches& patches, const Patches& following) {
        const int32_t keys = patches.team->key_count();
        const int32_t lines = plan_.lines(patches.team->block()) * tiling_.key_sharers;
        const int32_t rows = round_up(lines, kFractalSide);
        const bool is_long = !kWidens && rows * round_up(keys, kFractalSide) > kHeldElements;
        const int32_t cut = is_long ? ceil_div(patches.chunks(), 2) * patches.chunk : keys;
        const int32_t early = 1 - last_held_;
        for (int32_t first = 0; first < keys; first += cut) {
            load_probabilities(patches, lines, first, smaller(cut, keys - first));
        }
        held_[early].begin_use();
        for (int32_t index = 0; index < patches.size(); ++index) {
            const Patch patch = begin_patch<T, true>(patches, index, following);
            const int32_t buffer = (early + patch.first / cut) % 2;
            const int32_t first = patch.first % cut;
            if (patch.first == cut && patch.column == 0) held_[buffer].begin_use();
            cube_.multiply(Cube::template held_tile<T>(buffer, members_ * rows, cut).some_columns(first, patch.count),
                           patch.member * rows, lines, patch.columns, patch.first > 0, patch.member);
            cube_.end_right();
            const int32_t end = patch.first + patch.count;
            if ((end != cut && end != keys) || patch.member + 1 < members_) continue;
            if (patch.column + patch.columns == tiling_.width) held_[buffer].end_use();
            if (end < keys) continue;
            cube_.begin_store();
            store_values(patches, patch, lines);
            cube_.end_store();
        }
    }

    __aicore__ inline void load_probabilities(const Patches& patches, int32_t lines, int32_t first, int32_t keys) {
        const int32_t rows = round_up(lines, kFractalSide);
        const int32_t buffer = begin_holding();
        held_group_[buffer] = kNoQueries;
        const NzTile<T> weights = Cube::template held_tile<T>(buffer, members_ * rows, keys);
        for (int32_t member = 0; member < members_; ++member) {
            const Slot slot = plan_.slot(patches.team[member].worker, patches.round);
            weights.load(member * rows, global_tensor<T>(slot.probabilities)[first], lines, tiling_.step_keys);
        }
        if constexpr (kWidens) widener_.load_identity(operands_.identity());
        held_[buffer].end_fill();
    }

    __aicore__ inline void store_values(const Patches& patches, const Patch& patch, int32_t lines) const {
        const Lane* team = patches.team;
        if (!kWidens && plan_.finishes_at_once(*team)) {
            const int64_t first = plan_.line_runs(team->block()).first_head(0) * tiling_.width + patch.column;
            cube_.store_narrowed(global_tensor<T>(plan_.out)[first], lines, patch.columns, tiling_.width);
            return;
        }
        for (int32_t member = 0; member < members_; ++member) {
            const auto outputs = global_tensor<float>(plan_.slot(team[member].worker, patches.round).outputs);
            cube_.store_part(outputs[patch.column], member, lines, patch.columns, tiling_.pitch, false);
        }
    }

    // Makes a patch the right operand. Widening runs one patch ahead.
    template <typename Operand, bool kValues>
    __aicore__ inline Patch begin_patch(const Patches& patches, int32_t index, const Patches& following) {
        const Patch patch = patches.at(index);
        if constexpr (sizeof(Operand) == sizeof(Stored)) {
            cube_.template use_as_right<kValues>(feed_.take(patches, index, following), patch.member, members_);
        } else {
            widen_until(patches, index + 2, following);
            if (index + 1 == patches.size()) widened_ = 0;
            widener_.template use_as_right<kValues>(patch.rows(), patch.columns);
        }
        return patch;
    }

    __aicore__ inline void widen_until(const Patches& patches, int32_t end, const Patches& following) {
        if constexpr (kWidens) {
            for (; widened_ < smaller(end, patches.size()); ++widened_) {
                widener_.widen(feed_.take(patches, widened_, following), widened_ % members_, members_);
            }
        }
    }

    // Equal chunks keep loads and products in step. A window that two rows share has 129 keys.
    __aicore__ inline static int32_t chunk_of(const Lane& lane) {
        if constexpr (kWidens) return kChunk;
        return round_up(ceil_div(lane.key_count(), ceil_div(lane.key_count(), kChunk)), kFractalSide);
    }

    __aicore__ inline Patches key_patches(const Rounds* rounds, int32_t leader, int64_t round) const {
        if (leader >= kVectorsPerCube || !rounds->lanes[leader].active()) return {};
        const Lane& team = rounds->lanes[leader];
        const bool is_int8 = kWidens && !operands_.has_float_queries();
        const int32_t panel = kPanelBytes / (is_int8 ? 1 : sizeof(T));
        const int32_t rows = round_up(plan_.lines(team.block()) * tiling_.key_sharers, kFractalSide);
        const bool two_chunks_fit = is_int8 && 2 * rows <= kMostLines && 2 * members_ * tiling_.depth <= panel;
        return {&team, round, false, tiling_.depth, members_, two_chunks_fit ? 2 * kChunk : chunk_of(team), panel};
    }

    __aicore__ inline Patches value_patches(const Rounds* rounds, int32_t leader, int64_t round) const {
        if (rounds == nullptr || leader >= kVectorsPerCube || !plan_.weighs_values(rounds->lanes[leader])) return {};
        return {&rounds->lanes[leader], round, true, tiling_.width, members_, chunk_of(rounds->lanes[leader]),
                kPanelBytes / sizeof(T)};
    }

    __aicore__ inline Patches after_values(const Rounds& rounds, int32_t leader, int64_t round,
                                           const Rounds& next) const {
        const Patches values = value_patches(&rounds, leader + tiling_.team, round);
        return values.team != nullptr || plan_.gathers ? values : key_patches(&next, 0, round + 2);
    }

    const Plan& plan_;
    const CoreTiling& tiling_;
    const Operands& operands_;
    int32_t members_;  // Those who share their keys count as one.
    int64_t held_group_[2] = {kNoQueries, kNoQueries};
    Cube cube_;
    Feed<Stored, Cube, Operands> feed_{cube_, operands_};
    Widener<Cube> widener_{cube_};
    int32_t widened_ = 0;  // Patches of the product at hand.
    IntoL1<1> held_[2] = {IntoL1<1>(Cube::kHeldEventId), IntoL1<1>(Cube::kHeldEventId + 1)};
    int32_t last_held_ = 1;
};

}  // namespace aa::flash
