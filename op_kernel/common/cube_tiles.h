// Tiles on their way through the cube, with the fractal arithmetic of each move.
#pragma once

#include "tensors.h"

namespace aa {

// A matrix in L1: column strips one block wide, each `rows` high. `rows` is a multiple of 16.
template <typename T>
struct NzTile {
    static constexpr int32_t kStripWidth = kBlockBytes / sizeof(T);

    LocalTensor<T> data;
    int32_t rows;
    int32_t columns;

    __aicore__ inline int32_t strips() const { return ceil_div(columns, kStripWidth); }
    __aicore__ inline NzTile some_columns(int32_t first, int32_t count) const {
        return {data[first * rows], rows, count};
    }

    // Copies `count` rows, `stride` elements apart in global memory, to the rows from `first_row` on.
    __aicore__ inline void load(int32_t first_row, const GlobalTensor<T>& source, int32_t count, int64_t stride) const {
        // The instruction's stride has 16 bits; rows further apart go one at a time.
        const bool at_once = stride <= UINT16_MAX;
        AscendC::Nd2NzParams params;
        params.ndNum = 1;
        params.nValue = at_once ? count : 1;
        params.dValue = columns;
        params.srcDValue = at_once ? stride : columns;
        params.dstNzC0Stride = rows;
        params.dstNzNStride = 1;
        for (int32_t row = 0; row < count; row += params.nValue) {
            AscendC::DataCopy(data[(first_row + row) * kStripWidth], source[row * stride], params);
        }
    }

    // Makes `count` rows, a multiple of 16, the left operand.
    __aicore__ inline void to_l0a(const LocalTensor<T>& l0a, int32_t first_row, int32_t count) const {
        if constexpr (Chip::kL0aIsNz) {
            to_l0_as_nz(l0a, first_row, count);
        } else {
            move_as_image(l0a, first_row, count);
        }
    }

    // Makes the transpose of the whole tile the right operand, whose Zn layout is this tile's Nz.
    __aicore__ inline void to_l0b_transposed(const LocalTensor<T>& l0b) const {
        if constexpr (Chip::kL0aIsNz) {
            to_l0_as_nz(l0b, 0, rows);
        } else {
            AscendC::LoadData(l0b, data,
                              AscendC::LoadData2DParams(0, strips() * rows / kFractalSide, 1, 0, 0, false, 0));
        }
    }

    // Makes the whole tile the right operand. It turns in squares one strip wide, and `rows` suits that.
    __aicore__ inline void to_l0b(const LocalTensor<T>& l0b) const {
        static_assert(sizeof(T) <= 2);
        const int32_t squares_high = rows / kStripWidth;
        const int32_t fractals_wide = strips() * kStripWidth / kFractalSide;
        if constexpr (Chip::kL0aIsNz) {
            AscendC::LoadData(l0b, data,
                              AscendC::LoadData2DParamsV2(0, 0, rows / kFractalSide, strips(), rows / kFractalSide,
                                                          fractals_wide, true, 0));
        } else if constexpr (sizeof(T) == 2) {
            move_as_image(l0b, 0, rows);
        } else {
            const AscendC::LoadData2dTransposeParams one_strip(0, squares_high, 1, fractals_wide - 1, 0);
            for (int32_t strip = 0; strip < strips(); ++strip) {
                AscendC::LoadDataWithTranspose(l0b[strip * kStripWidth * kStripWidth], data[strip * rows * kStripWidth],
                                               one_strip);
            }
        }
    }

private:
    // A convolution with a 1 x 1 filter, which takes one instruction where plain loads take one for each 16 rows.
    // Into L0B it always turns the fractals.
    __aicore__ inline void move_as_image(const LocalTensor<T>& l0, int32_t first_row, int32_t count) const {
        AscendC::LoadData3DParamsV2<T> params;
        params.l1H = rows / kFractalSide;
        params.l1W = kFractalSide;
        params.channelSize = strips() * kStripWidth;
        params.kExtension = strips() * kStripWidth;
        params.mExtension = count;
        params.mStartPt = first_row;
        AscendC::LoadData(l0, data, params);
    }

    __aicore__ inline void to_l0_as_nz(const LocalTensor<T>& l0, int32_t first_row, int32_t count) const {
        AscendC::LoadData2DParamsV2 params;
        params.mStartPosition = first_row / kFractalSide;
        params.mStep = count / kFractalSide;
        params.kStep = strips();
        params.srcStride = rows / kFractalSide;
        params.dstStride = count / kFractalSide;
        AscendC::LoadData(l0, data, params);
    }
};

// `rows` is at least 16, which keeps the cube out of its one-row mode and that mode's other layout.
template <typename Sum, typename T>
__aicore__ inline void multiply_tiles(const LocalTensor<Sum>& l0c, const LocalTensor<T>& l0a, const LocalTensor<T>& l0b,
                                      int32_t rows, int32_t columns, int32_t depth, bool accumulate) {
    AscendC::MmadParams params;
    params.m = rows;
    params.n = columns;
    params.k = depth;
    params.cmatrixInitVal = !accumulate;
    // The cube orders only larger products by itself.
    if (accumulate && (rows / kFractalSide) * (columns / kFractalSide) < 10) {
        AscendC::PipeBarrier<PIPE_M>();
    }
    AscendC::Mmad(l0c, l0a, l0b, params);
}

}  // namespace aa
