// A vector core copies picked rows of unpaged 16-bit tensors to the workspace, where the cube reads them in long runs.
#pragma once

#include "../tensors.h"
#include "tiling.h"

namespace aa::gradients {

// A token is its parts side by side, each cut into panels of kTileSide columns. A panel holds all tokens together.
template <typename T>
__aicore__ inline GlobalTensor<T> gathered_panel(GM_ADDR slot, int32_t slot_keys, int32_t column) {
    return global_tensor<T>(slot)[column * slot_keys];
}

// Takes two buffers of `bytes` each, and the event ids 0 and 1 between MTE2 and MTE3.
class KeyGather {
public:
    __aicore__ inline KeyGather(uint32_t address, int32_t bytes)
        : buffers_(ub_tensor<Bits>(address, bytes)), elements_(bytes / sizeof(Bits)) {}

    __aicore__ inline void clear_parts() { part_count_ = token_width_ = 0; }
    // `width` is a multiple of 16.
    __aicore__ inline void add_part(GM_ADDR tensor, int32_t width) {
        parts_[part_count_++] = {global_tensor<Bits>(tensor), token_width_, width};
        token_width_ += width;
        batch_keys_ = elements_ / token_width_;
    }
    // For a token of one part: the rows from `first_row` on are those of this tensor.
    __aicore__ inline void continue_in(GM_ADDR tensor, int64_t first_row) {
        further_ = global_tensor<Bits>(tensor);
        first_further_row_ = first_row;
    }

    // `picks.row(i)` is called once for each i, in order. It gives a row of the tensors, or -1 for a token of zeros.
    template <typename Picks>
    __aicore__ inline void run(Picks& picks, int32_t count, GM_ADDR slot, int32_t slot_keys) {
        for (int32_t first = 0; first < count; first += batch_keys_) {
            const int32_t keys = smaller(batch_keys_, count - first);
            const LocalTensor<Bits> batch = buffers_[pipeline_.begin_fill() * elements_];
            fill(batch, picks, first, keys);
            pipeline_.end_fill();
            pipeline_.begin_use();
            store(batch, first, keys, slot, slot_keys);
            pipeline_.end_use();
        }
    }

    __aicore__ inline void finish() { pipeline_.drain(); }

private:
    using Bits = int16_t;
    static constexpr int32_t kPerBlock = kBlockBytes / sizeof(Bits);

    struct Part {
        GlobalTensor<Bits> tensor;
        int32_t column;
        int32_t width;
    };

    __aicore__ inline LocalTensor<Bits> at(const LocalTensor<Bits>& batch, const Part& part, int32_t key) const {
        return batch[part.column * batch_keys_ + key * part.width];
    }

    template <typename Picks>
    __aicore__ inline void fill(const LocalTensor<Bits>& batch, Picks& picks, int32_t first, int32_t keys) const {
        bool has_zeros = false;
        int32_t filled = 0;
        for (int32_t key = 0; key <= keys; ++key) {
            const int64_t row = key < keys ? picks.row(first + key) : 0;
            if (row < 0) continue;
            if (filled < key) {
                if (!has_zeros) order_pipes<HardEvent::MTE3_V>();
                has_zeros = true;
                for (int32_t i = 0; i < part_count_; ++i) {
                    AscendC::Duplicate(at(batch, parts_[i], filled), Bits{0}, (key - filled) * parts_[i].width);
                }
            }
            if (key < keys) load(batch, key, row);
            filled = key + 1;
        }
        if (has_zeros) order_pipes<HardEvent::V_MTE3>();
    }

    __aicore__ inline void load(const LocalTensor<Bits>& batch, int32_t key, int64_t row) const {
        if (row >= first_further_row_) {
            AscendC::DataCopy(at(batch, parts_[0], key), further_[(row - first_further_row_) * token_width_],
                              token_width_);
            return;
        }
        for (int32_t i = 0; i < part_count_; ++i) {
            const Part& part = parts_[i];
            AscendC::DataCopy(at(batch, part, key), part.tensor[row * part.width], part.width);
        }
    }

    __aicore__ inline void store(const LocalTensor<Bits>& batch, int32_t first, int32_t keys, GM_ADDR slot,
                                 int32_t slot_keys) const {
        for (int32_t i = 0; i < part_count_; ++i) {
            const Part& part = parts_[i];
            for (int32_t column = 0; column < part.width; column += kTileSide) {
                const int32_t columns = smaller(kTileSide, part.width - column);
                const AscendC::DataCopyParams rows(keys, columns / kPerBlock, (part.width - columns) / kPerBlock, 0);
                AscendC::DataCopy(gathered_panel<Bits>(slot, slot_keys, part.column + column)[first * columns],
                                  at(batch, part, 0)[column], rows);
            }
        }
    }

    LocalTensor<Bits> buffers_;
    int32_t elements_;
    Part parts_[3] = {};
    int32_t part_count_ = 0;
    int32_t token_width_ = 0;
    int32_t batch_keys_ = 0;
    GlobalTensor<Bits> further_;
    int64_t first_further_row_ = INT32_MAX;
    Pipeline<HardEvent::MTE2_MTE3, HardEvent::MTE3_MTE2, 2> pipeline_{0};
};

}  // namespace aa::gradients
