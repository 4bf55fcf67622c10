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

    __aicore__ inline NzTile part(int32_t index, int32_t parts) const {
        return some_columns(index * columns / parts, columns / parts);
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

    // Makes the whole tile the right operand.
    __aicore__ inline void to_l0b(const LocalTensor<T>& l0b) const {
        static_assert(sizeof(T) == 2);
        if constexpr (Chip::kL0aIsNz) {
            const int32_t high = rows / kFractalSide;
            AscendC::LoadData(l0b, data, AscendC::LoadData2DParamsV2(0, 0, high, strips(), high, strips(), true, 0));
        } else {
            move_as_image(l0b, 0, rows);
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

// Fills a tile from a product of the same shape, times the float with these bits. The 910B cannot scale fp32 products.
template <typename Sum>
__aicore__ inline void narrow_to_l1(const NzTile<half>& tile, const LocalTensor<Sum>& l0c, uint32_t scale_bits,
                                    bool relu) {
#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
    AscendC::FixpipeParamsArch3510<AscendC::CO2Layout::NZ> params;
    params.dstStride = tile.rows * kFractalSide;  // Elements here, and blocks on the 910B.
    params.quantPre = AscendC::IsSameType<Sum, float>::value ? QuantMode_t::QF322F16_PRE : QuantMode_t::DEQF16;
#else
    AscendC::FixpipeParamsV220 params;
    params.dstStride = tile.rows;
    params.quantPre = AscendC::IsSameType<Sum, float>::value ? QuantMode_t::F322F16 : QuantMode_t::DEQF16;
#endif
    params.nSize = round_up(tile.columns, kFractalSide);
    params.mSize = tile.rows;
    params.srcStride = tile.rows;
    params.reluEn = relu;
    params.deqScalar = scale_bits;
    AscendC::Fixpipe<half, Sum, AscendC::CFG_NZ>(tile.data, l0c, params);
}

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
