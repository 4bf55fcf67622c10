// Finds a core's rows. A slot belongs to one core, which meets its rows in order, so the last of them wins without
// any core waiting for another.
#pragma once

#include "../common/convert.h"
#include "../row_quantize/quantizer.h"
#include "set_rows_tiling.h"

namespace aa::scatter {

struct Move {
    int64_t row;
    int64_t slot;
};

class OwnedRows {
public:
    // Vector instructions use this much at the start of UB, and keep nothing there.
    static constexpr uint32_t kScratchBytes = 32 * 1024;
    // What it keeps lies from here on.
    static constexpr uint32_t kBegin = quantize::Quantizer::kEnd;

    __aicore__ inline OwnedRows(GM_ADDR indices, const SetRowsProblem& problem)
        : indices_(indices), problem_(problem) {}

    // False once there are no more. Slots outside the tensor are passed over, as -1 is.
    __aicore__ inline bool next(Move& move) {
        while (unseen_ != 0 || find_word()) {
            const uint64_t lowest = unseen_ & (~unseen_ + 1);
            unseen_ ^= lowest;
            const int32_t at = word_ * kWordBits + kWordBits - 1 - AscendC::ScalarCountLeadingZero(lowest);
            move = {first_ + at, is_wide() ? batch<int64_t>().GetValue(at) : batch<int32_t>().GetValue(at)};
            if (move.slot >= 0 && move.slot < problem_.slots) return true;
        }
        return false;
    }

private:
    static constexpr int32_t kWordBits = 64;
    static constexpr int32_t kBatchBytes = 16 * 1024;
    static constexpr int32_t kMaxBatch = kBatchBytes / sizeof(int32_t);
    static constexpr uint32_t kBits = kBegin + kBatchBytes;
    static_assert(kBits + kMaxBatch / 8 <= Chip::kUbBytes);
    static_assert(2 * kMaxBatch * sizeof(float) <= kScratchBytes && kScratchBytes <= quantize::Quantizer::kSpareBytes);

    __aicore__ inline bool is_wide() const { return problem_.index_bytes == sizeof(int64_t); }
    template <typename T>
    __aicore__ inline LocalTensor<T> batch() const {
        return ub_tensor<T>(kBegin, kBatchBytes / sizeof(T));
    }

    __aicore__ inline bool find_word() {
        while (unseen_ == 0) {
            if ((word_ + 1) * kWordBits < count_) {
                ++word_;
            } else if (first_ + count_ < problem_.rows) {
                load_batch();
                mark_own();
            } else {
                return false;
            }
            unseen_ = ub_tensor<uint64_t>(kBits, kMaxBatch / kWordBits).GetValue(word_);
        }
        return true;
    }

    __aicore__ inline void load_batch() {
        first_ += count_;
        count_ = smaller<int64_t>(kBatchBytes / problem_.index_bytes, problem_.rows - first_);
        word_ = 0;
        order_pipes<HardEvent::S_MTE2>();
        RowCopy{problem_.index_bytes, 1, count_, count_, kBatchBytes}.load(batch<uint8_t>(), indices_, first_);
        order_pipes<HardEvent::MTE2_V>();
    }

    // The owner is the slot modulo the cores, which the vector unit finds in fp32. That is inexact for slots in the
    // millions, but every core computes the same owner, and nothing more is needed.
    __aicore__ inline void mark_own() const {
        const auto cores = static_cast<float>(static_cast<int32_t>(AscendC::GetBlockNum()));
        const int32_t padded = round_up(count_, kWordBits);
        const LocalTensor<float> owners = ub_tensor<float>(0, kMaxBatch);
        const LocalTensor<float> whole = ub_tensor<float>(kMaxBatch * sizeof(float), kMaxBatch);
        vector_barrier();
        if (is_wide()) {
            AscendC::Cast(whole, batch<int64_t>(), AscendC::RoundMode::CAST_RINT, count_);
        } else {
            AscendC::Cast(whole, batch<int32_t>(), AscendC::RoundMode::CAST_RINT, count_);
        }
        // Starting from the middle of core 0's share keeps rounding from moving a slot to the core before.
        AscendC::Duplicate(owners, 0.5F / cores, count_);
        vector_barrier();
        AscendC::Axpy(owners, whole, 1.0F / cores, count_);
        vector_barrier();
        AscendC::Cast(whole, owners, AscendC::RoundMode::CAST_FLOOR, count_);
        vector_barrier();
        AscendC::Sub(whole, owners, whole, count_);
        vector_barrier();
        AscendC::Muls(whole, whole, cores, count_);
        vector_barrier();
        AscendC::Cast(owners, whole, AscendC::RoundMode::CAST_FLOOR, count_);
        vector_barrier();
        fill_range(owners, count_, padded, -1.0F);
        vector_barrier();
        const auto core = static_cast<float>(static_cast<int32_t>(AscendC::GetBlockIdx()));
        AscendC::Compares(ub_tensor<uint8_t>(kBits, kMaxBatch / 8), owners, core, AscendC::CMPMODE::EQ, padded);
        order_pipes<HardEvent::V_S>();
    }

    GM_ADDR indices_;
    const SetRowsProblem& problem_;
    int64_t first_ = 0;  // The batch of indices in UB.
    int32_t count_ = 0;
    int32_t word_ = 0;
    uint64_t unseen_ = 0;  // That word's bits, less those of the rows given out.
};

}  // namespace aa::scatter
