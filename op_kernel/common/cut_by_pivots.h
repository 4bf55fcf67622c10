// Finds a cut by quickselect. Comparing is 32 times as fast as sorting, so only a few samples are ever sorted.
#pragma once

#include "sieve.h"
#include "sorted_pairs.h"

namespace aa {

// The sample that is likely to stand at `place` among `count` scores. Where that is not certain, it errs towards the
// middle, so that the place falls in the shorter part.
__aicore__ inline float pivot_near(const Sieve& sieve, const LocalTensor<float>& scores, int32_t count, int32_t place,
                                   bool must_hit, const LocalTensor<float>& spare) {
    const LocalTensor<float> samples = spare[kSortGroup * kFloatsPerPair];
    const int32_t sampled = smaller(count, kSortGroup);
    sieve.sample(samples, kSortGroup, scores, sampled, count / sampled);
    vector_barrier();
    AscendC::Sort32(spare, samples, sieve.ramp.ReinterpretCast<uint32_t>(), 1);
    const int32_t lean = static_cast<int32_t>(must_hit && count > kSortGroup) * (2 * place < count ? 1 : -1);
    return result_at(spare, (place * sampled / count + lean) * kFloatsPerPair);
}

// A cut that leaves from `rank` to `rank + slack` of the scores, which must be more than that.
__aicore__ inline Cut find_cut(const Sieve& sieve, const LocalTensor<float>& scores, int32_t count, int32_t rank,
                               int32_t slack) {
    const int32_t room = larger(round_up(count, kFloatLanes), 2 * kSortGroup * kFloatsPerPair);
    LocalTensor<float> open = scores;  // The scores that the cut may still pass through. `rank` counts from their best.
    for (int32_t side = 0;; side = 1 - side) {
        const LocalTensor<float> part = sieve.scratch[side * room];
        const float pivot = pivot_near(sieve, open, count, rank + slack / 2, slack == 0, part);
        sieve.mark(open, AscendC::CMPMODE::GT, pivot, count);
        const int32_t above = sieve.pack(part, open, count);
        if (above > rank + slack) {
            count = above;
        } else if (above >= rank) {
            return {pivot, 0};
        } else {
            sieve.mark(open, AscendC::CMPMODE::LT, pivot, count);
            const int32_t below = sieve.pack(part, open, count);
            if (count - below > rank) return {pivot, rank - above};
            rank -= count - below;
            count = below;
        }
        open = part;
    }
}

}  // namespace aa
