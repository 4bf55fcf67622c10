// The exact best k of scores that arrive in order of position. A score that k earlier ones beat cannot matter,
// so most are dropped before they reach the slow sorting instructions.
#pragma once

#include "sorted_pairs.h"

namespace aa {

constexpr float kHiddenScore = -kInfinity;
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

// Candidates wait unsorted, in order of position. There are two ways to make room for more:
// - Pruning drops those under a pivot that leaves at least k, so that a row is sorted only once, at its end.
// - Settling sorts them into `best`. That is more work in all, but leaves little for the end, and no tie defeats it.
class StreamingTopK {
public:
    // `memory` and `scratch` hold `capacity` pairs, at least k + 1024. To prune, they hold at most 8192,
    // and `mask` as many bits.
    __aicore__ inline void place(const LocalTensor<float>& memory, const LocalTensor<float>& scratch,
                                 const LocalTensor<uint8_t>& mask, int32_t capacity, int32_t k) {
        best = {memory, 0};
        scratch_ = scratch;
        mask_ = mask;
        capacity_ = capacity;
        k_ = k;
    }

    // A row that `has_time` settles before it must.
    __aicore__ inline void reset(bool prunes, bool has_time) {
        has_time_ = has_time;
        best.length = 0;
        threshold_ = kHiddenScore;
        begin_pending(prunes);
    }

    // `count` is a multiple of 64, and there must be room for it. A tie with the threshold loses, as it comes later.
    __aicore__ inline void offer(const LocalTensor<float>& scores, const LocalTensor<uint32_t>& positions,
                                 int32_t count) {
        const int32_t kept = pick_above(pending_[used_], scores, count, threshold_);
        if (kept == 0) return;
        pick_again(pending_positions()[used_], positions, count);
        add_candidates(kept);
    }

    // Makes room for `count` more, at most 512. `ramp` counts up from 0.
    __aicore__ inline void make_room(int32_t count, const LocalTensor<int32_t>& ramp) {
        if (prunes_ && used_ + count > room_) prune(ramp);
        const bool is_due = has_time_ && used_ > k_ / kSettledShare;
        if (!is_due && used_ + count <= room_) return;
        settle();
        if (best.length == k_) threshold_ = score_at(best.data, k_ - 1);
    }

    // Brings `best` up to date.
    __aicore__ inline void conclude(const LocalTensor<int32_t>& ramp) {
        if (prunes_ && used_ >= k_ + kLeastWorthPruning) prune(ramp);
        settle();
    }

    PairList best;

private:
    static constexpr int32_t kSettledAtOnce = 1024;
    static constexpr int32_t kSettledShare = 8;  // Of k: fewer candidates are not worth a pass over `best`.
    static constexpr int32_t kSamples = 256;
    static constexpr int32_t kLeastWorthPruning = 512;
    // A rank among the samples has a standard deviation of at most this.
    static constexpr int32_t kRankError = 8;

    // While pruning, `best` is empty and the candidates take its place too.
    __aicore__ inline void begin_pending(bool prunes) {
        prunes_ = prunes;
        room_ = prunes ? capacity_ : kSettledAtOnce;
        pending_ = best.data[(capacity_ - room_) * kFloatsPerPair];
        used_ = 0;
        candidates_ = 0;
    }

    __aicore__ inline LocalTensor<uint32_t> pending_positions() const {
        return pending_[room_].ReinterpretCast<uint32_t>();
    }

    // The next offer must start on a block, and comparing takes whole repeats. Hidden scores fill the gaps.
    __aicore__ inline void add_candidates(int32_t count) {
        const int32_t end = used_ + count;
        vector_barrier();
        fill_range(pending_, end, round_up(end, kFloatLanes), kHiddenScore);
        used_ = round_up(end, kFloatsPerBlock);
        candidates_ += count;
    }

    __aicore__ inline int32_t pick_above(const LocalTensor<float>& target, const LocalTensor<float>& scores,
                                         int32_t count, float pivot) const {
        vector_barrier();
        AscendC::Compares(mask_, scores, pivot, AscendC::CMPMODE::GT, count);
        vector_barrier();
        return pick_again(target, scores, count);
    }

    // Packs the elements at the places that pick_above chose last.
    template <typename T>
    __aicore__ inline int32_t pick_again(const LocalTensor<T>& target, const LocalTensor<T>& source,
                                         int32_t count) const {
        uint64_t kept = 0;
        AscendC::GatherMask(target, source, mask_.ReinterpretCast<uint32_t>(), true, count,
                            AscendC::GatherMaskParams(1, 1, 8, 8), kept);
        return static_cast<int32_t>(kept);
    }

    __aicore__ inline static float score_at(const LocalTensor<float>& pairs, int32_t rank) {
        order_pipes<HardEvent::V_S>();
        const float score = pairs.GetValue(rank * kFloatsPerPair);
        order_pipes<HardEvent::S_V>();
        return score;
    }

    // The sample only proposes pivots. One is taken if a count shows that k candidates beat it.
    __aicore__ inline void prune(const LocalTensor<int32_t>& ramp) {
        const int32_t count = round_up(used_, kFloatLanes);
        const LocalTensor<float> samples = sorted_samples(ramp);
        for (int32_t margin = kRankError, rank = k_ * kSamples / used_ + margin; rank < kSamples;
             margin *= 2, rank += margin) {
            const float pivot = score_at(samples, rank);
            const int32_t kept = pick_above(scratch_, pending_, count, pivot);
            if (kept < k_) continue;
            pick_again(scratch_[room_].ReinterpretCast<uint32_t>(), pending_positions(), count);
            const int32_t blocks = ceil_div(kept, kFloatsPerBlock);
            const int32_t gap = room_ / kFloatsPerBlock - blocks;
            vector_barrier();
            AscendC::DataCopy(pending_, scratch_, AscendC::DataCopyParams(2, blocks, gap, gap));
            begin_pending(true);
            add_candidates(kept);
            threshold_ = pivot;
            return;
        }
    }

    // Evenly spaced candidates, as pairs in the second half of the scratch buffer.
    __aicore__ inline LocalTensor<float> sorted_samples(const LocalTensor<int32_t>& ramp) const {
        const LocalTensor<float> samples = scratch_[room_];
        const LocalTensor<int32_t> offsets = samples[room_ - kSamples].ReinterpretCast<int32_t>();
        AscendC::Muls(offsets, ramp, static_cast<int32_t>(used_ / kSamples * sizeof(float)), kSamples);
        vector_barrier();
        AscendC::Gather(samples, pending_, offsets.ReinterpretCast<uint32_t>(), 0, kSamples);
        sort_pairs(samples, samples, offsets.ReinterpretCast<uint32_t>(), kSamples, scratch_);
        return samples;
    }

    __aicore__ inline void settle() {
        if (candidates_ == 0) return;
        sort_pairs(pending_, pending_, pending_positions(), round_up(used_, kSortGroup), scratch_);
        vector_barrier();
        if (prunes_) {
            best.length = smaller(candidates_, k_);
        } else {
            merge_into(best, {pending_, candidates_}, k_, scratch_);
        }
        begin_pending(false);
    }

    LocalTensor<float> pending_;  // `room_` scores, then as many positions.
    LocalTensor<float> scratch_;
    LocalTensor<uint8_t> mask_;
    int32_t capacity_ = 0;
    int32_t k_ = 0;
    bool prunes_ = false;
    bool has_time_ = false;
    int32_t room_ = 0;
    int32_t used_ = 0;
    int32_t candidates_ = 0;
    float threshold_ = kHiddenScore;
};

}  // namespace aa
