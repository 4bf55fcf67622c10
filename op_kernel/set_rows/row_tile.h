// Some lines of a few rows, on their way from `rows` through UB to their slots.
#pragma once

#include "owned_rows.h"

namespace aa::set_rows {

// Stores overlap each other, so a second one to a place needs a barrier first. This remembers the places by a hash
// of their offsets; a false match costs only a needless barrier.
class StoreOrder {
public:
    __aicore__ inline void before_storing_at(int64_t offset) {
        constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15ULL;
        const uint64_t hash = static_cast<uint64_t>(offset) * kGoldenRatio >> 55;
        const uint64_t bit = uint64_t{1} << (hash % 64);
        if ((in_flight_[hash / 64] & bit) != 0) {
            AscendC::PipeBarrier<PIPE_MTE3>();
            for (uint64_t& word : in_flight_) word = 0;
        }
        in_flight_[hash / 64] |= bit;
    }

private:
    uint64_t in_flight_[8] = {};
};

struct Tensors {
    GM_ADDR dst;
    GM_ADDR indices;
    GM_ADDR rows;
    GM_ADDR scales;
};

// The quantiser's `Rows`: what that calls a row is a line here.
class RowTile {
public:
    __aicore__ inline RowTile(const Tensors& tensors, const SetRowsTiling& tiling)
        : tensors_(tensors), tiling_(tiling), problem_(tiling.problem), owned_(tensors.indices, tiling.problem) {}

    // Goes on to the next lines of the same rows, or else to the next rows.
    __aicore__ inline bool advance() {
        first_line_ += tiling_.tile_lines;
        if (rows_ == 0 || first_line_ >= problem_.lines) {
            first_line_ = 0;
            rows_ = 0;
            while (rows_ < tiling_.tile_rows && owned_.next(moves_[rows_])) ++rows_;
        }
        lines_ = smaller<int64_t>(tiling_.tile_lines, problem_.lines - first_line_);
        return rows_ > 0;
    }

    __aicore__ inline void drain() { owned_.drain(); }

    __aicore__ inline int32_t count() const { return rows_ * lines_; }

    __aicore__ inline void load(const Bytes& tile, int64_t column, int32_t columns) const {
        const RowCopy copy = lines_of(problem_.source, columns);
        for (int32_t i = 0; i < rows_; ++i) {
            copy.load(tile[i * lines_ * copy.ub_pitch_bytes], tensors_.rows,
                      (moves_[i].row * problem_.lines + first_line_) * problem_.width + column);
        }
    }

    __aicore__ inline void store(const Bytes& tile, int64_t column, int32_t columns) {
        scatter(lines_of(problem_.target, columns), tile, tensors_.dst, problem_.values,
                first_line_ * problem_.width + column);
    }

    // A store starts on a block of UB, so each scale gets its own.
    __aicore__ inline void pack_scales(const Bytes& packed, const LocalTensor<float>& scales) const {
        if (problem_.scale == Element::kFloat) {
            spread_over_blocks(packed.ReinterpretCast<float>(), scales, count());
            return;
        }
        const Bytes halves = packed[row_quantize::kMaxTileRows * kBlockBytes];
        from_float(halves, scales, Element::kHalf, count());
        vector_barrier();
        AscendC::Brcb(packed.ReinterpretCast<half>(), halves.ReinterpretCast<half>(), ceil_div(count(), 8),
                      AscendC::BrcbRepeatParams(1, 8));
    }

    __aicore__ inline void store_scales(const Bytes& packed) {
        scatter({size_of(problem_.scale), lines_, 1, 1, kBlockBytes}, packed, tensors_.scales, problem_.scales,
                first_line_);
    }

private:
    __aicore__ inline RowCopy lines_of(Element element, int32_t columns) const {
        return {size_of(element), lines_, columns, problem_.width, tiling_.tile_columns * size_of(element)};
    }

    __aicore__ inline static int64_t offset_of(const SlotMap& map, int64_t slot) {
        if (map.slots_per_page == 0) return slot * map.slot_bytes;
        return slot / map.slots_per_page * map.page_bytes + slot % map.slots_per_page * map.slot_bytes;
    }

    __aicore__ inline void scatter(const RowCopy& copy, const Bytes& tile, GM_ADDR tensor, const SlotMap& map,
                                   int64_t first) {
        for (int32_t i = 0; i < rows_; ++i) {
            const int64_t offset = offset_of(map, moves_[i].slot) + first * copy.element_bytes;
            order_.before_storing_at(offset);
            copy.store(tensor + offset, 0, tile[i * lines_ * copy.ub_pitch_bytes]);
        }
    }

    Tensors tensors_;
    const SetRowsTiling& tiling_;
    const SetRowsProblem& problem_;
    OwnedRows owned_;
    StoreOrder order_;
    Move moves_[kMaxTileRows] = {};
    int32_t rows_ = 0;
    int64_t first_line_ = 0;
    int32_t lines_ = 0;
};

}  // namespace aa::set_rows
