// The exact best k of scores that arrive in order of position. Only a score above the running k-th best can matter,
// so the rest are dropped before they reach the slow sorting instructions.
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

class StreamingTopK {
public:
    // `pending` holds `capacity` scores, then as many positions.
    __aicore__ inline void place(const LocalTensor<float>& best_pairs, const LocalTensor<float>& pending,
                                 int32_t capacity, int32_t k) {
        best = {best_pairs, 0};
        pending_ = pending;
        capacity_ = capacity;
        k_ = k;
    }

    __aicore__ inline void reset() {
        best.length = 0;
        threshold_ = kHiddenScore;
    }

    // `count` is a multiple of 64, and there must be room for it. A tie with the k-th best loses, as it comes later.
    __aicore__ inline void offer(const LocalTensor<float>& scores, const LocalTensor<uint32_t>& positions,
                                 int32_t count, const LocalTensor<uint8_t>& mask) {
        AscendC::Compares(mask, scores, threshold_, AscendC::CMPMODE::GT, count);
        vector_barrier();
        const LocalTensor<uint32_t> pattern = mask.ReinterpretCast<uint32_t>();
        const AscendC::GatherMaskParams one_repeat(1, 1, 8, 8);
        uint64_t kept = 0;
        AscendC::GatherMask(pending_[used_], scores, pattern, true, count, one_repeat, kept);
        if (kept == 0) return;
        AscendC::GatherMask(pending_positions()[used_], positions, pattern, true, count, one_repeat, kept);
        vector_barrier();
        // The next offer must start on a block, and sorting takes whole groups. Hidden scores fill the gaps.
        const int32_t end = used_ + static_cast<int32_t>(kept);
        fill_range(pending_, end, round_up(end, kSortGroup), kHiddenScore);
        used_ = round_up<int32_t>(end, kBlockBytes / sizeof(float));
        candidates_ += static_cast<int32_t>(kept);
    }

    __aicore__ inline bool has_room_for(int32_t count) const { return used_ + count <= capacity_; }

    // Brings `best` up to date. `scratch` holds k + capacity pairs.
    __aicore__ inline void settle(const LocalTensor<float>& scratch) {
        if (candidates_ == 0) return;
        vector_barrier();
        sort_pairs(pending_, pending_, pending_positions(), round_up(used_, kSortGroup), scratch);
        vector_barrier();
        merge_into(best, {pending_, candidates_}, k_, scratch);
        used_ = 0;
        candidates_ = 0;
    }

    __aicore__ inline void raise_threshold() {
        if (best.length < k_) return;
        order_pipes<HardEvent::V_S>();
        threshold_ = best.data.GetValue((k_ - 1) * kFloatsPerPair);
        order_pipes<HardEvent::S_V>();
    }

    PairList best;

private:
    __aicore__ inline LocalTensor<uint32_t> pending_positions() const {
        return pending_[capacity_].ReinterpretCast<uint32_t>();
    }

    LocalTensor<float> pending_;
    int32_t capacity_ = 0;
    int32_t k_ = 0;
    int32_t used_ = 0;
    int32_t candidates_ = 0;
    float threshold_ = kHiddenScore;
};

}  // namespace aa
