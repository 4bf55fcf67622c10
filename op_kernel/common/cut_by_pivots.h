// Finds a cut by quickselect. Comparing is 32 times as fast as sorting, so only a few samples are ever sorted.
#pragma once

#include "sieve.h"
#include "sorted_pairs.h"

namespace aa {

// The sample that is likely to stand `lean` samples after `place`, among `count` scores.
__aicore__ inline float pivot_near(const Sieve& sieve, const LocalTensor<float>& scores, int32_t count, int32_t place,
                                   int32_t lean, const LocalTensor<float>& spare) {
    const LocalTensor<float> samples = spare[kSortGroup * kFloatsPerPair];
    const int32_t sampled = smaller(count, kSortGroup);
    sieve.sample(samples, kSortGroup, scores, sampled, count / sampled);
    vector_barrier();
    AscendC::Sort32(spare, samples, sieve.ramp.ReinterpretCast<uint32_t>(), 1);
    return result_at(spare, (place * sampled / count + lean) * kFloatsPerPair);
}

// A cut that leaves from `rank` to `rank + slack` of the scores, which must be more than that.
__aicore__ inline Cut find_cut(const Sieve& sieve, const LocalTensor<float>& scores, int32_t count, int32_t rank,
                               int32_t slack) {
    constexpr int32_t kLean = 2;
    const int32_t room = larger(round_up(count, kFloatLanes), 2 * kSortGroup * kFloatsPerPair);
    LocalTensor<float> open = scores;  // The scores that the cut may still pass through. `rank` counts from their best.
    for (int32_t side = 0;; side = 1 - side) {
        // A pivot that is unlikely to be the cut leans towards the middle, so that the cut falls in the shorter part.
        // That part is tried first.
        const bool leans = count > kSortGroup * (1 + slack);
        bool tries_below = leans && 2 * rank > count;
        const LocalTensor<float> part = sieve.scratch[side * room];
        const float pivot =
            pivot_near(sieve, open, count, rank + slack / 2, leans * (tries_below ? -kLean : kLean), part);
        for (int32_t above = -1, tries = 0;; tries_below = !tries_below, ++tries) {
            if (tries == 2) return {pivot, rank - above};
            sieve.mark(open, tries_below ? AscendC::CMPMODE::LT : AscendC::CMPMODE::GT, pivot, count);
            const int32_t kept = sieve.pack(part, open, count);
            const int32_t passed = tries_below ? count - kept : 0;
            if (tries_below ? passed <= rank : kept > rank + slack) {
                rank -= passed;
                count = kept;
                break;
            }
            if (tries_below) continue;
            if (kept >= rank) return {pivot, 0};
            above = kept;
        }
        open = part;
    }
}

}  // namespace aa
