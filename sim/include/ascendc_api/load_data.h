// Loads into the cube's buffers.
#pragma once

#include "tensor.h"

namespace AscendC {

struct LoadData2DParams {
    LoadData2DParams() = default;
    LoadData2DParams(uint16_t start, uint8_t repeats, uint16_t stride, uint8_t sidIn, uint16_t gap, bool transpose,
                     uint8_t mode)
        : startIndex(start),
          dstGap(gap),
          srcStride(stride),
          ifTranspose(transpose),
          repeatTimes(repeats),
          sid(sidIn),
          addrMode(mode) {}
    uint16_t startIndex = 0;
    uint16_t dstGap = 0;
    uint16_t srcStride = 0;
    bool ifTranspose = false;
    uint8_t repeatTimes = 0;
    uint8_t sid = 0;
    uint8_t addrMode = 0;
};
using LoadData2dParams = LoadData2DParams;

struct LoadData2DParamsV2 {
    LoadData2DParamsV2() = default;
    LoadData2DParamsV2(uint32_t mStart, uint32_t kStart, uint16_t m, uint16_t k, int32_t src, uint16_t dst,
                       bool transpose, uint8_t sidIn)
        : mStartPosition(mStart),
          kStartPosition(kStart),
          mStep(m),
          kStep(k),
          srcStride(src),
          dstStride(dst),
          ifTranspose(transpose),
          sid(sidIn) {}
    uint32_t mStartPosition = 0;
    uint32_t kStartPosition = 0;
    uint16_t mStep = 0;
    uint16_t kStep = 0;
    int32_t srcStride = 0;
    uint16_t dstStride = 0;
    bool ifTranspose = false;
    uint8_t sid = 0;
};

struct LoadData2dTransposeParams {
    LoadData2dTransposeParams() = default;
    LoadData2dTransposeParams(uint16_t start, uint8_t repeats, uint16_t stride, uint16_t gap, uint16_t fracGap,
                              uint8_t mode = 0)
        : startIndex(start),
          repeatTimes(repeats),
          srcStride(stride),
          dstGap(gap),
          dstFracGap(fracGap),
          addrMode(mode) {}
    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0;
    uint16_t dstGap = 0;
    uint16_t dstFracGap = 0;
    uint8_t addrMode = 0;
};

struct LoadData2dTransposeParamsV2 {
    LoadData2dTransposeParamsV2() = default;
    LoadData2dTransposeParamsV2(uint16_t start, uint8_t repeats, uint16_t stride, uint16_t gap, uint16_t dstFrac,
                                uint16_t srcFrac, uint8_t mode = 0)
        : startIndex(start),
          repeatTimes(repeats),
          srcStride(stride),
          dstGap(gap),
          dstFracGap(dstFrac),
          srcFracGap(srcFrac),
          addrMode(mode) {}
    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0;
    uint16_t dstGap = 0;
    uint16_t dstFracGap = 0;
    uint16_t srcFracGap = 0;
    uint8_t addrMode = 0;
};

template <typename T>
struct LoadData3DParamsV2 {
    uint8_t padList[4] = {};
    uint16_t l1H = 0;
    uint16_t l1W = 0;
    uint16_t channelSize = 0;
    uint16_t kExtension = 0;
    uint16_t mExtension = 0;
    uint16_t kStartPt = 0;
    uint16_t mStartPt = 0;
    uint8_t strideW = 1;
    uint8_t strideH = 1;
    uint8_t filterW = 1;
    uint8_t filterH = 1;
    uint8_t dilationFilterW = 1;
    uint8_t dilationFilterH = 1;
    bool enTranspose = false;
    bool enSmallK = false;
    T padValue = 0;
    bool filterSizeW = false;
    bool filterSizeH = false;
    bool fMatrixCtrl = false;

    bool only_moves() const {
        return filterW * filterH * strideW * strideH == 1 && padList[0] + padList[1] + padList[2] == 0;
    }
};

struct IsResetLoad3dConfig {
    constexpr IsResetLoad3dConfig(bool matrix, bool padding) : isSetFMatrix(matrix), isSetPadding(padding) {}
    bool isSetFMatrix;
    bool isSetPadding;
};
constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG = {true, true};

template <typename T>
struct InitConstValueParams {
    InitConstValueParams() = default;
    InitConstValueParams(uint16_t repeats, uint16_t blocks, uint16_t gap, T value)
        : repeatTimes(repeats), blockNum(blocks), dstGap(gap), initValue(value) {}
    uint16_t repeatTimes = 0;
    uint16_t blockNum = 0;
    uint16_t dstGap = 0;
    T initValue = 0;
};

}  // namespace AscendC

namespace ascendsim {

inline void load_2d(const Call& call, const Address& dst, Address src, const AscendC::LoadData2DParams& params,
                    size_t element) {
    if (params.ifTranspose && element != 2) reject(call, "ifTranspose needs a 16-bit type");
    src.offset += params.startIndex * kFractalBytes;
    const int64_t dst_step = (kChip.load_obeys_dst_gap ? 1 + params.dstGap : 1) * kFractalBytes;
    const int64_t src_step = (params.addrMode == 0 ? 1 : -1) * kFractalBytes * params.srcStride;
    load_fractals(call, dst, src, {1, params.repeatTimes, 0, dst_step, 0, src_step, params.ifTranspose});
}

template <typename T>
void load_grid(const Call& call, const Address& dst, Address src, const AscendC::LoadData2DParamsV2& p,
               bool ends_in_half_square = false) {
    if (!kChip.has_load_2d_v2) reject(call, "only the 950 takes LoadData2DParamsV2");
    require_range(call, "mStep", p.mStep, 0, 255);
    require_range(call, "kStep", p.kStep, 0, 255);
    const int64_t src_column = p.srcStride * kFractalBytes;
    const int64_t dst_column = p.dstStride * kFractalBytes;
    src.offset += p.kStartPosition * (src_column < 0 ? -src_column : src_column) + p.mStartPosition * kFractalBytes;
    if (!p.ifTranspose) {
        return load_fractals(call, dst, src,
                             {p.mStep, p.kStep, kFractalBytes, dst_column, kFractalBytes, src_column, false});
    }
    // A square is `high` fractals high and `wide` wide, before and after it is turned.
    constexpr int64_t kHigh = sizeof(T) == 1 ? elements_in<T>(2) : 1;
    constexpr int64_t kWide = sizeof(T) == 4 ? 2 : 1;
    if (p.mStep % kHigh != 0 || p.kStep % kWide != 0)
        reject(call, "mStep and kStep must cover whole squares to transpose");
    load_fractals(call, dst, src,
                  {p.mStep / kHigh, p.kStep / kWide, kWide * dst_column, kHigh * kFractalBytes, kHigh * kFractalBytes,
                   kWide * src_column, true, kWide == 2 ? dst_column : kFractalBytes,
                   kWide == 2 ? src_column : kFractalBytes, ends_in_half_square});
}

// `src_unit` is the bytes in which startIndex and srcStride count.
template <typename Params>
void load_squares(const Call& call, const Address& dst, Address src, const Params& p, int64_t src_unit,
                  int64_t src_fractal_gap) {
    if (!kChip.transposes_into_l0a && dst.memory == Memory::kL0a) reject(call, "the 950 has this load only for L0B");
    if (kChip.has_load_2d_v2 &&
        (src.type == DType::kFloat || src.type == DType::kInt32 || src.type == DType::kUint32)) {
        not_implemented(call, "LoadDataWithTranspose of 32-bit data on the 950");
    }
    src.offset += p.startIndex * src_unit;
    load_fractals(
        call, dst, src,
        {1, p.repeatTimes, 0, (1 + p.dstGap) * kFractalBytes, 0, (p.addrMode == 0 ? 1 : -1) * src_unit * p.srcStride,
         true, (1 + p.dstFracGap) * kFractalBytes, (1 + src_fractal_gap) * kFractalBytes});
}

}  // namespace ascendsim

namespace AscendC {

template <typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2DParams& loadDataParams,
              ASCENDSIM_SITE) {
    ascendsim::load_2d({"LoadData", site}, ascendsim::at(dst), ascendsim::at(src), loadDataParams, sizeof(T));
}

template <typename T>
void LoadData(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const LoadData2DParams& loadDataParams,
              ASCENDSIM_SITE) {
    ascendsim::load_2d({"LoadData", site}, ascendsim::at(dst), ascendsim::at(src), loadDataParams, sizeof(T));
}

template <typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2DParamsV2& loadDataParams,
              ASCENDSIM_SITE) {
    ascendsim::load_grid<T>({"LoadData", site}, ascendsim::at(dst), ascendsim::at(src), loadDataParams);
}

// Only as a matrix move: a 1 x 1 filter without padding.
template <typename T, ASCENDSIM_CONFIG(IsResetLoad3dConfig) defaultConfig = IS_RESER_LOAD3D_DEFAULT_CONFIG>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<T>& loadDataParams,
              ASCENDSIM_SITE) {
    using namespace ascendsim;
    const Call call{"LoadData", site};
    const LoadData3DParamsV2<T>& p = loadDataParams;
    if (!kChip.moves_matrices_with_load_3d || !p.only_moves() || !defaultConfig.isSetFMatrix)
        not_implemented(call, "LoadData3DParamsV2 other than as a matrix move on the 910B");
    constexpr int64_t kWidth = elements_in<T>(kBlockBytes);
    const int64_t src_column = int64_t{p.l1H} * p.l1W * kBlockBytes;
    const int64_t rows = (p.mExtension + 15) / 16;
    const int64_t columns = (p.kExtension + kWidth - 1) / kWidth;
    const Address from = at(src, p.kStartPt / kWidth * src_column + p.mStartPt * kBlockBytes);
    const bool to_b = at(dst).memory == Memory::kL0b;
    if (!to_b && !p.enTranspose) {
        return load_fractals(call, at(dst), from,
                             {rows, columns, columns * kFractalBytes, kFractalBytes, kFractalBytes, src_column, false});
    }
    if (sizeof(T) == 1) reject(call, "this load cannot transpose 8-bit data");
    constexpr int64_t kWide = sizeof(T) == 4 ? 2 : 1;
    const int64_t squares = (columns + kWide - 1) / kWide;
    FractalGrid grid{rows,
                     squares,
                     kWide * kFractalBytes,
                     kWide * rows * kFractalBytes,
                     kFractalBytes,
                     kWide * src_column,
                     true,
                     kFractalBytes,
                     src_column};
    grid.ends_in_half_square = columns % kWide != 0;
    if (to_b) {
        grid.dst_row_step = kWide * squares * kFractalBytes;
        grid.dst_column_step = kFractalBytes;
        grid.dst_pair_step = squares * kFractalBytes;
    }
    load_fractals(call, at(dst), from, grid);
}

template <typename T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                           const LoadData2dTransposeParams& loadDataParams, ASCENDSIM_SITE) {
    using namespace ascendsim;
    constexpr int64_t kSquareBytes = (kIsNibble<T> ? 4 : (sizeof(T) == 2 ? 1 : 2)) * kFractalBytes;
    load_squares({"LoadDataWithTranspose", site}, at(dst), at(src), loadDataParams, kSquareBytes, 0);
}

#if __NPU_ARCH__ == 3510
struct LoadDataRepeatParamWithStride {
    uint16_t repeatStride = 0;
    uint8_t repeatTime = 1;
    uint8_t repeatMode = 0;
    uint16_t dstStride = 0;
};

inline void SetLoadDataRepeatWithStride(const LoadDataRepeatParamWithStride& repeatParams, ASCENDSIM_SITE) {
    const ascendsim::Call call{"SetLoadDataRepeatWithStride", site};
    if (repeatParams.repeatTime != 1) not_implemented(call, "a repeatTime other than 1");
    set_register(call, ascendsim::Register::kLoadStride, repeatParams.dstStride);
}

// Only as a matrix move, which is the two-dimensional load under other names.
template <typename T, ASCENDSIM_CONFIG(IsResetLoad3dConfig) defaultConfig = IS_RESER_LOAD3D_DEFAULT_CONFIG>
void LoadDataWithStride(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<T>& p,
                        ASCENDSIM_SITE) {
    using namespace ascendsim;
    const Call call{"LoadDataWithStride", site};
    if (!p.only_moves() || !defaultConfig.isSetFMatrix)
        not_implemented(call, "LoadDataWithStride other than as a matrix move");
    constexpr uint32_t kWidth = kBlockBytes / sizeof(T);
    const bool transposes = p.enTranspose || at(dst).memory == Memory::kL0b;
    const uint32_t columns = DivCeil(p.kExtension, kWidth);
    const bool ends_in_half_square = transposes && sizeof(T) == 4 && columns % 2 != 0;
    const LoadData2DParamsV2 grid(p.mStartPt / BLOCK_CUBE, p.kStartPt / kWidth, DivCeil(p.mExtension, BLOCK_CUBE),
                                  columns + (ends_in_half_square ? 1 : 0), p.l1H * p.l1W / BLOCK_CUBE,
                                  read_register(call, Register::kLoadStride), transposes, 0);
    load_grid<T>(call, at(dst), at(src), grid, ends_in_half_square);
}

// In blocks, each of which has two scales for each of 16 lines. x runs over the lines, and y along k.
struct LoadData2DMxParams {
    LoadData2DMxParams() = default;
    LoadData2DMxParams(uint16_t xStart, uint16_t yStart, uint8_t x, uint8_t y, uint16_t src, uint16_t dst)
        : xStartPosition(xStart), yStartPosition(yStart), xStep(x), yStep(y), srcStride(src), dstStride(dst) {}
    uint16_t xStartPosition = 0;
    uint16_t yStartPosition = 0;
    uint8_t xStep = 0;
    uint8_t yStep = 0;
    uint16_t srcStride = 0;
    uint16_t dstStride = 0;
};

template <typename T, typename U>
void LoadData(const LocalTensor<U>& dst, const LocalTensor<T>& src, const LocalTensor<fp8_e8m0_t>& srcMx,
              const LoadData2DParamsV2& loadDataParams, const LoadData2DMxParams& loadMxDataParams, ASCENDSIM_SITE) {
    using namespace ascendsim;
    static_assert(
        dtype_of<T>() == dtype_of<U>() && SupportType<T, fp4x2_e2m1_t, fp4x2_e1m2_t, fp8_e4m3fn_t, fp8_e5m2_t>(),
        "Only fp4 and fp8 have scales");
    const Call call{"LoadData", site};
    const LoadData2DMxParams& p = loadMxDataParams;
    load_grid<T>(call, at(dst), at(src), loadDataParams);
    if (p.xStep == 0 || p.yStep == 0) return;
    copy_rows(call, scales_beside(at(dst)),
              at(srcMx, (p.xStartPosition * p.srcStride + p.yStartPosition) * kBlockBytes),
              {p.xStep, p.yStep * kBlockBytes, p.dstStride * kBlockBytes, p.srcStride * kBlockBytes});
}

template <typename T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                           const LoadData2dTransposeParamsV2& loadDataParams, ASCENDSIM_SITE) {
    using namespace ascendsim;
    const Call call{"LoadDataWithTranspose", site};
    require_range(call, "repeatTimes", loadDataParams.repeatTimes, 1, 255);
    load_squares(call, at(dst), at(src), loadDataParams, kFractalBytes, loadDataParams.srcFracGap);
}
#else
// Only startIndex and repeatTimes count.
template <typename T = int8_t, typename U = uint8_t>
void LoadDataWithSparse(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& idx,
                        const LoadData2dParams& loadDataParam, ASCENDSIM_SITE) {
    using namespace ascendsim;
    static_assert(std::is_same_v<T, int8_t> && std::is_same_v<U, uint8_t>, "Only int8 can be sparse");
    constexpr int64_t kIndexBytes = kFractalBytes / 4;
    const Call call{"LoadDataWithSparse", site};
    const LoadData2dParams& p = loadDataParam;
    if (at(dst).memory != Memory::kL0b) reject(call, "this load is only for L0B");
    load_2d(call, at(dst), at(src), {p.startIndex, p.repeatTimes, 1, 0, 0, false, 0}, 1);
    copy_rows(call, indices_beside(at(dst)), at(idx, p.startIndex * kIndexBytes),
              {1, p.repeatTimes * kIndexBytes, 0, 0});
}
#endif

template <typename T>
void Fill(const LocalTensor<T>& dst, const InitConstValueParams<T>& p, ASCENDSIM_SITE) {
    using namespace ascendsim;
    const int64_t unit = at(dst).memory == Memory::kL1 ? kBlockBytes : kFractalBytes;
    fill_rows({"Fill", site}, at(dst), {p.repeatTimes, p.blockNum * unit, (p.blockNum + p.dstGap) * unit, 0},
              bits_of(p.initValue));
}
template <typename T>
void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<T>& p, ASCENDSIM_SITE) {
    Fill(dst, p, site);
}

// Only a convolution's padding takes this value, and LoadData refuses that.
template <typename T>
void SetLoadDataPaddingValue(const T) {}

}  // namespace AscendC
