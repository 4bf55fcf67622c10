// Finds a core's rows. A slot belongs to one core, which meets its rows in order, so the last of them wins without
// any core waiting for another.
#pragma once

#include "../common/convert.h"
#include "../row_quantize/quantizer.h"
#include "set_rows_tiling.h"

namespace aa::set_rows {

struct Move {
    int64_t row;
    int64_t slot;
};

// Indices come in batches. While the scalar unit reads one, the next is loaded and marked.
class OwnedRows {
public:
    // Vector instructions use this much at the start of UB, and keep nothing there.
    static constexpr uint32_t kScratchBytes = 16 * 1024;
    // What it keeps lies from here on.
    static constexpr uint32_t kBegin = row_quantize::Quantizer::kEnd;

    __aicore__ inline OwnedRows(GM_ADDR indices, const SlotList& list) : indices_(indices), list_(list) { prepare(0); }

    // Must be called until it gives false. Slots outside the tensor are passed over, as -1 is.
    __aicore__ inline bool next(Move& move) {
        while (unseen_ != 0 || find_word()) {
            const uint64_t lowest = unseen_ & (~unseen_ + 1);
            unseen_ ^= lowest;
            const int32_t at = word_ * kWordBits + kWordBits - 1 - AscendC::CountLeadingZero(lowest);
            move = {first_ + at, index(at * list_.numbers)};
            if (!is_below(move.slot, list_.limit)) continue;
            if (list_.numbers == 1) return true;
            const int64_t offset = index(2 * at + 1);
            if (!is_below(offset, list_.page_size)) continue;
            move.slot = move.slot * list_.page_size + offset;
            return true;
        }
        return false;
    }

    __aicore__ inline void drain() {
        if (count_ > 0) batches_.end_use();
        batches_.drain();
    }

private:
    static constexpr int32_t kWordBits = 64;
    static constexpr int32_t kBatchBytes = 8 * 1024;
    static constexpr int32_t kMaxBatch = kBatchBytes / sizeof(int32_t);
    static constexpr int32_t kMarkBytes = kMaxBatch / 8;
    static constexpr uint32_t kMarks = kBegin + 2 * kBatchBytes;
    static_assert(kMarks + 2 * kMarkBytes <= Chip::kUbBytes);
    static_assert(2 * kMaxBatch * sizeof(float) <= kScratchBytes &&
                  kScratchBytes <= row_quantize::Quantizer::kSpareBytes);

    __aicore__ inline bool is_wide() const { return list_.index_bytes == sizeof(int64_t); }
    __aicore__ inline int32_t count_from(int64_t first) const {
        return smaller<int64_t>(kBatchBytes / (list_.index_bytes * list_.numbers), list_.rows - first);
    }
    template <typename T>
    __aicore__ inline static LocalTensor<T> batch(int32_t buffer) {
        return ub_tensor<T>(kBegin + buffer * kBatchBytes, kBatchBytes / sizeof(T));
    }
    // A bit for each row of a batch.
    template <typename T>
    __aicore__ inline static LocalTensor<T> marks(int32_t buffer) {
        return ub_tensor<T>(kMarks + buffer * kMarkBytes, kMarkBytes / sizeof(T));
    }

    __aicore__ inline int64_t index(int32_t at) const {
        return is_wide() ? batch<int64_t>(buffer_).GetValue(at) : batch<int32_t>(buffer_).GetValue(at);
    }
    // A negative number is not.
    __aicore__ inline static bool is_below(int64_t number, int64_t limit) {
        return static_cast<uint64_t>(number) < static_cast<uint64_t>(limit);
    }

    __aicore__ inline bool find_word() {
        while (unseen_ == 0) {
            if ((word_ + 1) * kWordBits < count_) {
                ++word_;
            } else if (first_ + count_ < list_.rows) {
                enter_next_batch();
            } else {
                return false;
            }
            unseen_ = marks<uint64_t>(buffer_).GetValue(word_);
        }
        return true;
    }

    __aicore__ inline void enter_next_batch() {
        if (count_ > 0) batches_.end_use();
        first_ += count_;
        count_ = count_from(first_);
        word_ = 0;
        prepare(first_ + count_);
        buffer_ = batches_.begin_use();
    }

    __aicore__ inline void prepare(int64_t first) {
        const int32_t count = count_from(first);
        if (count == 0) return;
        const int32_t buffer = batches_.begin_fill();
        const int32_t numbers = count * list_.numbers;
        RowCopy{list_.index_bytes, 1, numbers, numbers, kBatchBytes}.load(batch<uint8_t>(buffer), indices_,
                                                                          first * list_.numbers);
        order_pipes<HardEvent::MTE2_V>();
        mark_own(buffer, count);
        batches_.end_fill();
    }

    __aicore__ inline void read_as_floats(const LocalTensor<float>& target, int32_t buffer, int32_t count) const {
        if (is_wide()) {
            AscendC::Cast(target, batch<int64_t>(buffer), AscendC::RoundMode::CAST_RINT, count);
        } else {
            AscendC::Cast(target, batch<int32_t>(buffer), AscendC::RoundMode::CAST_RINT, count);
        }
    }

    // The owner is the slot, or the sum of a pair, modulo the cores. The vector unit finds it in fp32. That is inexact
    // in the millions, but every core computes the same owner, and nothing more is needed.
    __aicore__ inline void mark_own(int32_t buffer, int32_t count) const {
        const auto cores = static_cast<float>(static_cast<int32_t>(AscendC::GetBlockNum()));
        const int32_t padded = round_up(count, kWordBits);
        const LocalTensor<float> owners = ub_tensor<float>(0, kMaxBatch);
        const LocalTensor<float> whole = ub_tensor<float>(kMaxBatch * sizeof(float), kMaxBatch);
        vector_barrier();
        if (list_.numbers == 1) {
            read_as_floats(whole, buffer, count);
        } else {
            read_as_floats(owners, buffer, 2 * count);
            vector_barrier();
            AscendC::PairReduceSum(whole, owners, ceil_div(2 * count, kFloatLanes), kFloatLanes, 1, 1, 8);
            vector_barrier();
        }
        // Starting from the middle of core 0's share keeps rounding from moving a slot to the core before.
        AscendC::Duplicate(owners, 0.5F / cores, count);
        vector_barrier();
        AscendC::Axpy(owners, whole, 1.0F / cores, count);
        vector_barrier();
        AscendC::Cast(whole, owners, AscendC::RoundMode::CAST_FLOOR, count);
        vector_barrier();
        AscendC::Sub(whole, owners, whole, count);
        vector_barrier();
        AscendC::Muls(whole, whole, cores, count);
        vector_barrier();
        AscendC::Cast(owners, whole, AscendC::RoundMode::CAST_FLOOR, count);
        vector_barrier();
        fill_range(owners, count, padded, -1.0F);
        vector_barrier();
        const auto core = static_cast<float>(static_cast<int32_t>(AscendC::GetBlockIdx()));
        AscendC::Compares(marks<uint8_t>(buffer), owners, core, AscendC::CMPMODE::EQ, padded);
    }

    GM_ADDR indices_;
    const SlotList& list_;
    Pipeline<HardEvent::V_S, HardEvent::S_MTE2, 2> batches_{0};
    int32_t buffer_ = 0;  // Of the batch being read.
    int64_t first_ = 0;
    int32_t count_ = 0;
    int32_t word_ = 0;
    uint64_t unseen_ = 0;  // That word's bits, less those of the rows given out.
};

}  // namespace aa::set_rows
