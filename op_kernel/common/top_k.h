// The exact best k of scores that arrive in order of position. A score that k earlier ones beat cannot matter,
// so one comparison drops most of them.
#pragma once

#include "candidates.h"
#include "sorted_pairs.h"

namespace aa {

constexpr float kLowestScore = -kLargestFloat;

// Gives scores a plain order above kHiddenScore: -0 becomes +0, and NaN and -inf become the lowest finite value.
__aicore__ inline void normalise_scores(const LocalTensor<float>& scores, int32_t count,
                                        const LocalTensor<uint8_t>& mask) {
    AscendC::Compares(mask, scores, kLowestScore, AscendC::CMPMODE::GT, count);
    vector_barrier();
    AscendC::Select(scores, mask, scores, kLowestScore, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE, count);
    vector_barrier();
    AscendC::Adds(scores, scores, 0.0F, count);
}

// When a row makes room.
enum class Room : uint8_t { kWhenFull, kEarly, kOften };

// Candidates wait unsorted, in order of position. There are two ways to make room for more:
// - Pruning drops those under a cut that leaves at least k.
// - Settling sorts them into `best`. That is more work in all, but leaves little for the end of a row that must be
// sorted.
class StreamingTopK {
public:
    // `memory` holds `capacity` pairs, at least k + 1024. Pruning may leave `slack` more than k, at most a third of
    // that difference.
    __aicore__ inline void place(const LocalTensor<float>& memory, const Sieve& sieve, int32_t capacity, int32_t k,
                                 int32_t slack) {
        best = {memory, 0};
        sieve_ = &sieve;
        capacity_ = capacity;
        k_ = k;
        slack_ = slack;
    }

    __aicore__ inline void reset(bool settles, Room when) {
        settles_ = settles;
        best.length = 0;
        threshold_ = kHiddenScore;
        // While pruning, `best` is empty and the candidates take its place too.
        const int32_t room = settles ? kSettledAtOnce : capacity_;
        candidates = {best.data[(capacity_ - room) * kFloatsPerPair], room};
        due_ = when == Room::kEarly ? k_ + slack_ : room;
        if (when == Room::kOften) due_ = settles ? k_ / kSettledShare : k_ + slack_ / 2;
    }

    // There must be room for `count` more. A tie with the threshold loses, as it comes later.
    __aicore__ inline void offer(const LocalTensor<float>& scores, const LocalTensor<float>& positions, int32_t count,
                                 bool some_are_hidden) {
        if (threshold_ == kHiddenScore && !some_are_hidden) {
            candidates.add_all(scores, positions, count);
        } else {
            candidates.add_above(*sieve_, threshold_, scores, positions, count);
        }
    }

    // Makes room for `count` more, at most 512.
    __aicore__ inline void make_room(int32_t count) {
        if (candidates.used <= smaller(due_, candidates.capacity - count)) return;
        if (settles_) {
            settle();
            if (best.length == k_) threshold_ = result_at(best.data, (k_ - 1) * kFloatsPerPair);
        } else {
            threshold_ = larger(threshold_, candidates.keep_best(*sieve_, k_, slack_ / 2));
        }
    }

    // Brings `best` up to date.
    __aicore__ inline void conclude() {
        if (candidates.used > smaller(k_ + kLeastWorthPruning, kMostSorted) && !settles_) {
            candidates.keep_best(*sieve_, k_, 0);
        }
        settle();
    }

    Candidates candidates;
    PairList best;

private:
    static constexpr int32_t kSettledAtOnce = 1024;
    static constexpr int32_t kSettledShare = 8;  // Of k: fewer candidates are not worth a pass over `best`.
    static constexpr int32_t kLeastWorthPruning = 256;

    __aicore__ inline void settle() {
        if (candidates.count == 0) return;
        const LocalTensor<float> scores = candidates.scores;
        const int32_t padded = round_up(candidates.used, kSortGroup);
        fill_range(scores, candidates.used, padded, kHiddenScore);
        sort_pairs(scores, scores, candidates.positions().ReinterpretCast<uint32_t>(), padded, sieve_->scratch);
        vector_barrier();
        if (settles_) {
            merge_into(best, {scores, candidates.count}, k_, sieve_->scratch);
        } else {
            best.length = smaller(candidates.count, k_);
        }
        candidates.clear();
    }

    const Sieve* sieve_ = nullptr;
    int32_t capacity_ = 0;
    int32_t k_ = 0;
    int32_t slack_ = 0;
    int32_t due_ = 0;  // Above so many candidates, room is made early.
    bool settles_ = false;
    float threshold_ = kHiddenScore;
};

}  // namespace aa
