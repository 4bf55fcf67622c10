// Divides a row's best upper bounds into sure picks, keys that are surely out, and doubtful ones between.
//
// At most k upper bounds lie above `high`, so a key whose lower bound does is a pick. At least k lower bounds reach
// `low`, so a key whose upper bound does not is out. The others are its contenders.
#pragma once

#include "../common/top_k.h"
#include "estimates.h"

namespace aa::lightning_indexer {

template <typename Weight>
class Triage {
public:
    __aicore__ inline Triage(const Estimates& estimates, const Sieve& sieve)
        : estimates_(estimates), tiling_(estimates.arguments.tiling), sieve_(sieve) {}

    // The list has no gaps, and is overwritten.
    __aicore__ inline void write(const Block& block, int32_t row, const Candidates& list) const {
        const int64_t group = block.group(row, tiling_.work.key_heads);
        const Verdict verdict =
            list.count > tiling_.sparse_count ? divide(group, list) : settle(group, list.positions(), list.count);
        const LocalTensor<int32_t> word = ub_tensor<int32_t>(tiling_.scoring.header, 1);
        AscendC::Duplicate(word, verdict.word, 1);
        order_pipes<HardEvent::V_MTE3>();
        store_some(estimates_.verdict(group), word, 1);
        order_pipes<HardEvent::MTE3_V>();
    }

private:
    __aicore__ inline Verdict divide(int64_t group, const Candidates& list) const {
        const int32_t k = tiling_.sparse_count;
        const float high = find_cut(sieve_, list.scores, list.count, k, 0).score;
        const LocalTensor<float> lower = sieve_.scratch[list.capacity];
        find_lower_bounds(lower, list);

        // find_cut needs room before them.
        const LocalTensor<float> unsure_bounds = sieve_.scratch[2 * kMostDoubts];
        sieve_.mark(lower, AscendC::CMPMODE::LE, high, list.count);
        const int32_t unsure = sieve_.pack(unsure_bounds, lower, list.count);
        if (unsure > kMostDoubts) return {Verdict::kTooManyDoubts};
        const int32_t sure = list.count - unsure;
        // It is the next lower bound after those, so at least one key is doubtful.
        const float low = find_cut(sieve_, unsure_bounds, unsure, k - sure, 0).score;

        const LocalTensor<float> contenders = sieve_.scratch;
        sieve_.mark(list.scores, AscendC::CMPMODE::GE, low, list.count);
        const int32_t count = sieve_.pack(contenders, list.positions(), list.count);
        // Then the keys that the selection dropped may be contenders too.
        if (count == tiling_.kept) return {Verdict::kTooManyDoubts};
        sieve_.pack(list.scores, lower, list.count);
        sieve_.mark(list.scores, AscendC::CMPMODE::LE, high, count);
        save_doubts(group, contenders, count, list);
        return Verdict::of(count - sure, k - sure);
    }

    __aicore__ inline void find_lower_bounds(const LocalTensor<float>& lower, const Candidates& list) const {
        const int32_t count = round_up(list.count, kFloatLanes);
        const LocalTensor<float> magnitudes = sieve_.scratch;
        const LocalTensor<uint32_t> bits = magnitudes.ReinterpretCast<uint32_t>();
        vector_barrier();
        AscendC::ShiftRight(bits, list.positions().ReinterpretCast<uint32_t>(), kPositionBits, count);
        vector_barrier();
        AscendC::ShiftLeft(bits, bits, kDroppedBits, count);
        vector_barrier();
        // The dropped bits may all have been set.
        AscendC::Adds(magnitudes.ReinterpretCast<int32_t>(), magnitudes.ReinterpretCast<int32_t>(),
                      (int32_t{1} << kDroppedBits) - 1, count);
        vector_barrier();
        AscendC::Muls(magnitudes, magnitudes, 2 * kRelativeError<Weight>, count);
        vector_barrier();
        AscendC::Sub(lower, list.scores, magnitudes, count);
        vector_barrier();
        normalise_scores(lower, count, sieve_.mask);
    }

    __aicore__ inline static LocalTensor<int32_t> bare_positions(const LocalTensor<float>& tagged, int32_t count) {
        const LocalTensor<uint32_t> bits = tagged.ReinterpretCast<uint32_t>();
        AscendC::ShiftLeft(bits, bits, 32 - kPositionBits, count);
        vector_barrier();
        AscendC::ShiftRight(bits, bits, 32 - kPositionBits, count);
        vector_barrier();
        return tagged.ReinterpretCast<int32_t>();
    }

    __aicore__ inline Verdict settle(int64_t group, const LocalTensor<float>& tagged, int32_t count) const {
        const LocalTensor<int32_t> picks = bare_positions(tagged, tiling_.sparse_count);
        fill_range(picks, count, tiling_.sparse_count, -1);
        order_pipes<HardEvent::V_MTE3>();
        store_some(estimates_.picks(group), picks, tiling_.sparse_count);
        return {Verdict::kSettled};
    }

    // The doubtful contenders are marked.
    __aicore__ inline void save_doubts(int64_t group, const LocalTensor<float>& contenders, int32_t count,
                                       const Candidates& spare) const {
        const LocalTensor<float> places = sieve_.scratch[spare.capacity];
        sieve_.count_to(places.ReinterpretCast<int32_t>(), count, 0);
        const LocalTensor<int32_t> positions = bare_positions(contenders, count);
        sieve_.pack(spare.scores, places, count);
        const int32_t doubtful = sieve_.pack(spare.positions(), contenders, count);
        const int32_t first_spilled = estimates_.first_spilled();
        order_pipes<HardEvent::V_MTE3>();
        store_some(estimates_.doubtful_keys(group), spare.positions().ReinterpretCast<int32_t>(), doubtful);
        store_some(estimates_.doubtful_places(group), spare.scores.ReinterpretCast<int32_t>(), doubtful);
        store_some(estimates_.picks(group), positions, first_spilled);
        store_some(estimates_.spilled(group), positions[first_spilled], count - first_spilled);
    }

    const Estimates& estimates_;
    const Tiling& tiling_;
    const Sieve& sieve_;
};

}  // namespace aa::lightning_indexer
