// Which rows of the key tensors a vector core's half of a step stands for. No list leads outside them.
#pragma once

#include "steps.h"

namespace aa::attention_grad {

class Picks {
public:
    __aicore__ inline Picks(const Arguments& arguments, int32_t member)
        : arguments_(arguments),
          problem_(arguments.tiling.problem.forward),
          member_(member),
          lists_own_keys_(problem_.sparse_count != kNotListed),
          list_length_(lists_own_keys_ ? problem_.sparse_count : problem_.joined.listed_entries),
          shift_(arguments.tiling.list_shift),
          list_(ub_tensor<int32_t>(arguments.tiling.list, kHalfKeys)) {}

    // Brings the step's part of the list to UB, a round before it is read.
    __aicore__ inline void request(const Step& step) {
        const int32_t origin = lists_own_keys_ ? 0 : step.own_keys;
        begin_ = step.first + member_ * step.half;
        const int32_t first = larger(begin_ - origin, 0);
        const int32_t end = smaller(begin_ + step.half, step.keys) - origin;
        first_listed_ = first >> shift_;
        arrivals_.begin_fill();
        if (list_length_ != kNotListed && first < end) {
            const int32_t count = ((end - 1) >> shift_) + 1 - first_listed_;
            RowCopy{sizeof(int32_t), 1, count, count, count * static_cast<int32_t>(sizeof(int32_t))}.load(
                list_.ReinterpretCast<uint8_t>(), arguments_.indices, step.group * list_length_ + first_listed_);
        }
        arrivals_.end_fill();
    }

    __aicore__ inline void begin(const Step& step, int64_t round) {
        step_ = &step;
        targets_ = targets(round);
        arrivals_.begin_use();
    }
    // Or -1 if the key is absent. It is also kept in `targets`.
    __aicore__ inline int32_t row(int32_t index) const {
        const auto found = static_cast<int32_t>(find(begin_ + index));
        targets_.SetValue(index, found);
        return found;
    }
    __aicore__ inline void end() {
        // The next step's list may now overwrite it.
        arrivals_.end_use();
    }
    __aicore__ inline void finish() { arrivals_.drain(); }

    __aicore__ inline LocalTensor<int32_t> targets(int64_t round) const {
        return ub_tensor<int32_t>(arguments_.tiling.targets,
                                  kGatherSlots * kHalfKeys)[round % kGatherSlots * kHalfKeys];
    }

private:
    __aicore__ inline int64_t find(int32_t at) const {
        const Step& step = *step_;
        if (at < step.own_keys) {
            int64_t position = step.visible.begin + at;
            if (lists_own_keys_) {
                const int64_t entry = list_.GetValue((at >> shift_) - first_listed_);
                position = entry * (1 << shift_) + (at & ((1 << shift_) - 1));
            }
            const bool is_seen = position >= step.visible.begin && position < step.visible.end;
            return is_seen ? step.first_key + position * problem_.key_heads : -1;
        }
        if (at >= step.keys) return -1;
        int32_t entry = at - step.own_keys;
        if (list_length_ != kNotListed) entry = list_.GetValue(entry - first_listed_);
        return entry >= 0 && entry < step.visible_entries ? step.first_entry + entry : -1;
    }

    const Arguments& arguments_;
    const IndexedProblem& problem_;
    int32_t member_;
    bool lists_own_keys_;
    int64_t list_length_;
    int32_t shift_;
    LocalTensor<int32_t> list_;
    LocalTensor<int32_t> targets_;
    const Step* step_ = nullptr;
    int32_t begin_ = 0;
    int32_t first_listed_ = 0;
    Pipeline<HardEvent::MTE2_S, HardEvent::S_MTE2, 1> arrivals_{0};
};

}  // namespace aa::attention_grad
