// Scores that may be among the best, with their positions, in order of position.
#pragma once

#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
#include "cut_by_histograms.h"
#else
#include "cut_by_pivots.h"
#endif

namespace aa {

// An instruction starts on a block, so each addition is filled up to one with hidden scores. Positions are only moved,
// as if they were floats.
struct Candidates {
    LocalTensor<float> scores;  // `capacity` of them, and then the positions.
    int32_t capacity = 0;       // A multiple of 64.
    int32_t count = 0;
    int32_t used = 0;       // With the filling.
    bool has_gaps = false;  // Whether some filling lies between candidates.

    __aicore__ inline LocalTensor<float> positions() const { return scores[capacity]; }

    __aicore__ inline void clear() {
        count = 0;
        used = 0;
        has_gaps = false;
    }

    // Takes in the candidates that were written from `used` on, with their filling.
    __aicore__ inline void grow(int32_t added) {
        has_gaps = used != count;
        count += added;
        used += round_up(added, kFloatsPerBlock);
    }

    // For both of these, there must be room for all `offered`.
    __aicore__ inline void add_all(const LocalTensor<float>& new_scores, const LocalTensor<float>& new_positions,
                                   int32_t offered) {
        vector_barrier();
        AscendC::DataCopy(scores[used], new_scores, round_up(offered, kFloatsPerBlock));
        AscendC::DataCopy(positions()[used], new_positions, round_up(offered, kFloatsPerBlock));
        fill_up(offered);
    }

    __aicore__ inline void add_above(const Sieve& sieve, float threshold, const LocalTensor<float>& new_scores,
                                     const LocalTensor<float>& new_positions, int32_t offered) {
        sieve.mark(new_scores, AscendC::CMPMODE::GT, threshold, offered);
        const int32_t added = sieve.pack(scores[used], new_scores, offered);
        if (added == 0) return;
        sieve.pack(positions()[used], new_positions, offered);
        fill_up(added);
    }

    // Leaves the best, from `k` to `k + slack` if there are so many, without gaps. Returns a score that a later
    // candidate must beat.
    __aicore__ inline float keep_best(const Sieve& sieve, int32_t k, int32_t slack) {
        Cut cut{kHiddenScore, 0};
        if (count > k + slack) cut = find_cut(sieve, scores, used, k, slack);
        if (count > k + slack || has_gaps) keep(sieve, cut);
        return cut.score;
    }

    __aicore__ inline void keep(const Sieve& sieve, const Cut& cut) {
        if (cut.ties > 0 && cut.score != kHiddenScore) {
            mark_with_ties(sieve, cut);
        } else {
            sieve.mark(scores, AscendC::CMPMODE::GT, cut.score, used);
        }
        const int32_t kept = sieve.pack(sieve.scratch, scores, used);
        sieve.pack(sieve.scratch[capacity], positions(), used);
        clear();
        if (kept == 0) return;
        vector_barrier();
        AscendC::DataCopy(scores, sieve.scratch, both_arrays(kept, capacity, capacity));
        fill_up(kept);
    }

    // For copying `length` scores and positions between lists of these capacities.
    __aicore__ inline static AscendC::DataCopyParams both_arrays(int32_t length, int32_t from, int32_t to) {
        const int32_t blocks = ceil_div(length, kFloatsPerBlock);
        return AscendC::DataCopyParams(2, blocks, from / kFloatsPerBlock - blocks, to / kFloatsPerBlock - blocks);
    }

private:
    __aicore__ inline void fill_up(int32_t added) {
        const int32_t end = used + added;
        grow(added);
        vector_barrier();
        fill_range(scores, end, used, kHiddenScore);
    }

    // Up to the first tie that loses, a score need only reach the cut. From there on it must beat it.
    __aicore__ inline void mark_with_ties(const Sieve& sieve, const Cut& cut) const {
        const int32_t width = round_up(used, kFloatLanes);
        const LocalTensor<float> reaching = sieve.scratch;
        const LocalTensor<float> bars = sieve.scratch[capacity];
        sieve.count_to(sieve.scratch.ReinterpretCast<int32_t>(), used, 0);
        sieve.mark(scores, AscendC::CMPMODE::EQ, cut.score, used);
        sieve.pack(bars, sieve.scratch, used);
        const int32_t first_loser = result_at(bars.ReinterpretCast<int32_t>(), cut.ties);
        fill_range(bars, 0, first_loser, kHiddenScore);
        fill_range(bars, first_loser, width, cut.score);
        sieve.mark(scores, AscendC::CMPMODE::GE, cut.score, used);
        AscendC::Select(reaching, sieve.mask, scores, kHiddenScore, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE, width);
        vector_barrier();
        AscendC::Compare(sieve.mask, reaching, bars, AscendC::CMPMODE::GT, width);
        vector_barrier();
    }
};

}  // namespace aa
