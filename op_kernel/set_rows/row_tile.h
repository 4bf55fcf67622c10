// Some lines of a few rows, on their way from `rows` through UB to their slots.
#pragma once

#include "row_batch.h"

namespace aa::set_rows {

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
        : tensors_(tensors),
          tiling_(tiling),
          problem_(tiling.problem),
          batch_(tensors.indices, tiling.problem.indices) {}

    // Goes on to the next lines of the same rows, or else to the next rows.
    __aicore__ inline bool advance() {
        first_line_ += tiling_.tile_lines;
        if (batch_.count() == 0 || first_line_ >= problem_.lines) {
            first_line_ = 0;
            batch_.take(tiling_.tile_rows);
        }
        lines_ = smaller<int64_t>(tiling_.tile_lines, problem_.lines - first_line_);
        return batch_.count() > 0;
    }

    __aicore__ inline void drain() { batch_.drain(); }

    __aicore__ inline int32_t count() const { return batch_.count() * lines_; }

    __aicore__ inline void load(const Bytes& tile, int64_t column, int32_t columns) const {
        const RowCopy copy = lines_of(problem_.source, columns);
        for (int32_t i = 0; i < batch_.count(); ++i) {
            copy.load(tile[i * lines_ * copy.ub_pitch_bytes], tensors_.rows,
                      (batch_.row(i) * problem_.lines + first_line_) * problem_.width + column);
        }
    }

    __aicore__ inline void store(const Bytes& tile, int64_t column, int32_t columns) {
        batch_.scatter(lines_of(problem_.target, columns), tile, tensors_.dst, problem_.values,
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
        batch_.scatter({size_of(problem_.scale), lines_, 1, 1, kBlockBytes}, packed, tensors_.scales, problem_.scales,
                       first_line_);
    }

private:
    __aicore__ inline RowCopy lines_of(Element element, int32_t columns) const {
        return {size_of(element), lines_, columns, problem_.width, tiling_.tile_columns * size_of(element)};
    }

    Tensors tensors_;
    const SetRowsTiling& tiling_;
    const SetRowsProblem& problem_;
    RowBatch batch_;
    int64_t first_line_ = 0;
    int32_t lines_ = 0;
};

}  // namespace aa::set_rows
