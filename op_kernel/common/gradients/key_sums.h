// Adds up the gradients of picked keys, over all the query rows that picked them.
//
// In each round a vector core has a parcel of rows in the workspace, and knows the key of each. It adds them to the
// keys' sums with atomic writes. Those have no order among the cores, so for repeatable bits each key has an owner
// instead, which takes the key's rows out of every core's parcel in turn.
#pragma once

#include "staging.h"
#include "tiling.h"

namespace aa::gradients {

// [parcel_rows][width]. It may be filled for round r + 3 once its vector core has added round r + 1.
__aicore__ inline GM_ADDR parcel_of(const KeySumsTiling& tiling, GM_ADDR workspace, int64_t worker, int64_t round) {
    return workspace + tiling.parcels_offset + (worker * kParcelSlots + round % kParcelSlots) * tiling.parcel_bytes;
}

class KeySums {
public:
    __aicore__ inline KeySums(const KeySumsTiling& tiling, GM_ADDR workspace, Staging& staging)
        : tiling_(tiling),
          workspace_(workspace),
          staging_(staging),
          worker_(static_cast<int32_t>(AscendC::GetBlockIdx())),
          workers_(static_cast<int32_t>(AscendC::GetBlockNum()) * kVectorsPerCube),
          row_bytes_(tiling.width * size_of(tiling.parcel_element)),
          batch_rows_(smaller(staging.bytes() / (tiling.width * kFloatBytes), kMostBatchRows)) {}

    // Each vector core clears its share. They must meet before any of them adds.
    __aicore__ inline void clear() {
        const Share own = share_of(tiling_.rows);
        const int64_t pitch = int64_t{tiling_.width} * kFloatBytes;
        staging_.clear(sums(), own.first * pitch, own.count * pitch);
    }

    // Adds row i of this core's parcel to the sums of key targets[i], unless that is negative. The scalar unit must be
    // able to read the targets. With `ordered`, all vector cores meet here, so each must call it for the same rounds.
    __aicore__ inline void add(int64_t round, const LocalTensor<int32_t>& targets, int32_t count) {
        if (tiling_.ordered != 0) {
            publish(round, targets, count);
            meet_vector_cores();
            for (int32_t first = 0; first < workers_; first += kListsAtOnce) take_own_rows(round, first);
        } else {
            const auto parcel = global_tensor<uint8_t>(parcel_of(tiling_, workspace_, worker_, round));
            for (int32_t row = 0; row < count; ++row) {
                const int32_t target = targets.GetValue(row);
                if (target >= 0) take(parcel, row, target);
            }
        }
        flush();
    }

    // Once the vector cores have met after their last additions, each writes its share of some rows and columns.
    __aicore__ inline void write(GM_ADDR out, int64_t first_row, int64_t rows, int32_t column, int32_t width,
                                 Element element) {
        const Share own = share_of(rows);
        const Rows from{sums(), (first_row + own.first) * tiling_.width + column, tiling_.width};
        staging_.narrow_rows({out, own.first * width, width}, from, own.count, width, element);
    }

private:
    static constexpr int32_t kFloatBytes = sizeof(float);
    static constexpr int32_t kMostBatchRows = 16;
    static constexpr int32_t kNone = -1;

    struct Share {
        int64_t first;
        int64_t count;
    };

    __aicore__ inline Share share_of(int64_t rows) const {
        const int64_t first = rows * worker_ / workers_;
        return {first, rows * (worker_ + 1) / workers_ - first};
    }
    __aicore__ inline GM_ADDR sums() const { return workspace_ + tiling_.sums_offset; }

    // A parcel's list holds each row's target, the next row that has the same owner, and each owner's first row.
    __aicore__ inline int32_t link_of(int32_t row) const { return tiling_.parcel_rows + row; }
    __aicore__ inline int32_t start_of(int32_t owner) const { return 2 * tiling_.parcel_rows + owner; }
    __aicore__ inline GlobalTensor<int32_t> published(int64_t round, int32_t worker) const {
        const int64_t list = round % kListSlots * workers_ + worker;
        return global_tensor<int32_t>(workspace_ + tiling_.lists_offset)[list * tiling_.list_words];
    }
    __aicore__ inline LocalTensor<int32_t> lists() const {
        return ub_tensor<int32_t>(tiling_.lists, (kListsAtOnce + 1) * tiling_.list_words);
    }

    __aicore__ inline void publish(int64_t round, const LocalTensor<int32_t>& targets, int32_t count) const {
        const LocalTensor<int32_t> list = lists()[kListsAtOnce * tiling_.list_words];
        for (int32_t owner = 0; owner < workers_; ++owner) list.SetValue(start_of(owner), kNone);
        for (int32_t row = 0; row < count; ++row) {
            const int32_t target = targets.GetValue(row);
            if (target < 0) continue;
            const int32_t start = start_of(target % workers_);
            list.SetValue(row, target);
            list.SetValue(link_of(row), list.GetValue(start));
            list.SetValue(start, row);
        }
        // The meeting vouches for the parcel too, and the wait for that held only MTE2.
        if constexpr (Chip::kWaitHoldsOnePipe) order_pipes<HardEvent::MTE2_MTE3>();
        order_pipes<HardEvent::S_MTE3>();
        AscendC::DataCopy(published(round, worker_), list, tiling_.list_words);
    }

    __aicore__ inline void take_own_rows(int64_t round, int32_t first_worker) {
        const int32_t count = smaller(kListsAtOnce, workers_ - first_worker);
        order_pipes<HardEvent::S_MTE2>();
        AscendC::DataCopy(lists(), published(round, first_worker), count * tiling_.list_words);
        order_pipes<HardEvent::MTE2_S>();
        for (int32_t i = 0; i < count; ++i) {
            const LocalTensor<int32_t> list = lists()[i * tiling_.list_words];
            const auto parcel = global_tensor<uint8_t>(parcel_of(tiling_, workspace_, first_worker + i, round));
            for (int32_t row = list.GetValue(start_of(worker_)); row != kNone; row = list.GetValue(link_of(row))) {
                take(parcel, row, list.GetValue(row));
            }
        }
    }

    __aicore__ inline void take(const GlobalTensor<uint8_t>& parcel, int32_t row, int32_t target) {
        if (taken_ == 0) batch_ = staging_.begin_load();
        AscendC::DataCopy(batch_[taken_ * row_bytes_], parcel[row * row_bytes_], row_bytes_);
        targets_[taken_++] = target;
        if (taken_ == batch_rows_) flush();
    }

    __aicore__ inline void flush() {
        if (taken_ == 0) return;
        const Staging::Tile tile = staging_.begin_compute();
        const LocalTensor<float> rows = tile.out.ReinterpretCast<float>();
        to_float(rows, tile.in, tiling_.parcel_element, taken_ * tiling_.width, tile.in.ReinterpretCast<half>());
        staging_.begin_store();
        const GlobalTensor<float> all = global_tensor<float>(sums());
        AscendC::SetAtomicAdd<float>();
        for (int32_t i = 0; i < taken_; ++i) {
            if (tiling_.ordered != 0) wait_for_earlier_write(targets_[i]);
            AscendC::DataCopy(all[int64_t{targets_[i]} * tiling_.width], rows[i * tiling_.width], tiling_.width);
        }
        AscendC::DisableDmaAtomic();
        staging_.end_store();
        taken_ = 0;
    }

    // One core's writes overlap too. A bit stands for all keys that fall on it, so some waits are needless.
    __aicore__ inline void wait_for_earlier_write(int32_t target) {
        const uint64_t bit = uint64_t{1} << (target / workers_ % 64);
        if ((in_flight_ & bit) != 0) {
            AscendC::PipeBarrier<PIPE_MTE3>();
            in_flight_ = 0;
        }
        in_flight_ |= bit;
    }

    const KeySumsTiling& tiling_;
    GM_ADDR workspace_;
    Staging& staging_;
    int32_t worker_;
    int32_t workers_;
    int32_t row_bytes_;
    int32_t batch_rows_;
    Bytes batch_;
    int32_t targets_[kMostBatchRows] = {};
    int32_t taken_ = 0;
    uint64_t in_flight_ = 0;
};

}  // namespace aa::gradients
