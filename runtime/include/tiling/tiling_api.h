// The tiling functions of the high-level API. Sizes are those that the simulator's own forms need, not the vendor's.
#pragma once

#include <cmath>
#include <numeric>

#include "graph/tensor.h"
#include "register/tilingdata_base.h"
#include "tiling/matmul_tiling.h"
#include "tiling/platform/platform_ascendc.h"

namespace op_runtime {

// A softmax can work on eight rows at a time, with three fp32 copies of each and some sums.
inline uint32_t temporary_bytes(int64_t rows, int64_t columns) {
    return static_cast<uint32_t>((rows + 7) / 8 * 8 * (3 * ((columns + 7) / 8 * 8) + 160) * 4);
}
inline int64_t columns_of(const ge::Shape& shape) { return std::max<int64_t>(shape.GetDim(shape.GetDimNum() - 1), 1); }
inline uint32_t least_bytes(const ge::Shape& shape) { return temporary_bytes(8, columns_of(shape)) / 8 + 1024; }
inline uint32_t most_bytes(const ge::Shape& shape) {
    return temporary_bytes(shape.GetShapeSize() / columns_of(shape), columns_of(shape));
}

// Element by element, half needs four fp32 copies, and 64 elements go at once.
inline void pointwise_bytes(const ge::Shape& shape, uint32_t& most, uint32_t& least) {
    least = 1024;
    most = std::max<uint32_t>(least, (shape.GetShapeSize() + 63) / 64 * least);
}

// For each row, an fp32 copy of 16-bit data, the squares and a block of sums.
inline void norm_bytes(int64_t rows, int64_t columns, uint32_t element, uint32_t& most, uint32_t& least) {
    const int64_t padded = (columns * element + 31) / 32 * 32 / element;
    least = static_cast<uint32_t>(((element == 4 ? 0 : padded) + std::max<int64_t>(padded, 64) + 8) * 4);
    most = static_cast<uint32_t>(std::min<int64_t>(rows, 255) * least);
}

template <typename Plain>
Plain describe_rows(const ge::Shape& shape, int64_t original_columns) {
    Plain tiling;
    tiling.bLength = shape.GetDim(0);
    tiling.sLength = shape.GetDim(1);
    tiling.hLength = shape.GetDim(2);
    tiling.originalHLength = original_columns;
    return tiling;
}

}  // namespace op_runtime

// One source may hold both host and device code, and then has these from kernel_operator.h.
#ifndef __NPU_ARCH__
using half = uint16_t;  // Host code only takes its size.
namespace AscendC {
constexpr int32_t BLOCK_CUBE = 16;
}
#endif

namespace AscendC {

using TensorShape = ge::Shape;
using TensorDataType = ge::DataType;
enum class ReducePattern : uint8_t { AR, RA };

#define OP_RUNTIME_SIZES(Name)                                              \
    template <typename... Options>                                          \
    uint32_t Get##Name##MaxTmpSize(const ge::Shape& srcShape, Options...) { \
        return op_runtime::most_bytes(srcShape);                            \
    }                                                                       \
    template <typename... Options>                                          \
    uint32_t Get##Name##MinTmpSize(const ge::Shape& srcShape, Options...) { \
        return op_runtime::least_bytes(srcShape);                           \
    }
OP_RUNTIME_SIZES(SoftMax)
#undef OP_RUNTIME_SIZES

// Statistics that are not broadcast fill a block only for 8 or 16 rows, so those rows go together.
inline uint32_t GetSoftMaxFlashV2MinTmpSize(const ge::Shape& srcShape, uint32_t dataTypeSize1, uint32_t, bool,
                                            bool = false, bool isFlashOutputBrc = false) {
    return op_runtime::least_bytes(srcShape) * (isFlashOutputBrc ? 32 / dataTypeSize1 : 1);
}
inline uint32_t GetSoftMaxFlashV2MaxTmpSize(const ge::Shape& srcShape, uint32_t dataTypeSize1, uint32_t, bool,
                                            bool = false, bool isFlashOutputBrc = false) {
    return std::max(op_runtime::most_bytes(srcShape),
                    GetSoftMaxFlashV2MinTmpSize(srcShape, dataTypeSize1, 0, false, false, isFlashOutputBrc));
}

#define OP_RUNTIME_POINTWISE(Name)                                                                      \
    inline void Get##Name##MaxMinTmpSize(const ge::Shape& srcShape, uint32_t, bool, uint32_t& maxValue, \
                                         uint32_t& minValue) {                                          \
        op_runtime::pointwise_bytes(srcShape, maxValue, minValue);                                      \
    }
OP_RUNTIME_POINTWISE(Sigmoid)
OP_RUNTIME_POINTWISE(Tanh)
OP_RUNTIME_POINTWISE(GeGLU)
OP_RUNTIME_POINTWISE(ReGlu)
#undef OP_RUNTIME_POINTWISE

#define OP_RUNTIME_POINTWISE(Name)                                                                \
    inline void Get##Name##MaxMinTmpSize(const ge::Shape& srcShape, uint32_t, uint32_t& maxValue, \
                                         uint32_t& minValue) {                                    \
        op_runtime::pointwise_bytes(srcShape, maxValue, minValue);                                \
    }
OP_RUNTIME_POINTWISE(Gelu)
OP_RUNTIME_POINTWISE(AscendQuant)
OP_RUNTIME_POINTWISE(AscendDequant)
#undef OP_RUNTIME_POINTWISE

inline void GetSwiGLUMaxMinTmpSize(const ge::Shape& srcShape, uint32_t, uint32_t& maxValue, uint32_t& minValue, bool) {
    op_runtime::pointwise_bytes(srcShape, maxValue, minValue);
}
inline uint32_t GetGeluMaxTmpSize(const ge::Shape& srcShape, uint32_t) {
    uint32_t most = 0;
    uint32_t least = 0;
    op_runtime::pointwise_bytes(srcShape, most, least);
    return most;
}
inline uint32_t GetGeluMinTmpSize(const ge::Shape&, uint32_t typeSize) {
    return GetGeluMaxTmpSize(ge::Shape({1}), typeSize);
}

// These need no space.
inline void GetSwishTmpSize(const ge::Shape&, uint32_t, bool, uint32_t& maxValue, uint32_t& minValue) {
    maxValue = minValue = 0;
}
inline void GetSiluTmpSize(const ge::Shape&, uint32_t, bool, uint32_t& maxValue, uint32_t& minValue) {
    maxValue = minValue = 0;
}

// Nor do these, but their callers make a tensor of this size.
inline void GetSumMaxMinTmpSize(uint32_t, uint32_t, bool, uint32_t& maxSize, uint32_t& minSize) {
    maxSize = minSize = 32;
}
#define OP_RUNTIME_REDUCTION(Name)                                                                  \
    inline void Get##Name##MaxMinTmpSize(const ge::Shape&, ge::DataType, ReducePattern, bool, bool, \
                                         uint32_t& maxValue, uint32_t& minValue) {                  \
        maxValue = minValue = 32;                                                                   \
    }
OP_RUNTIME_REDUCTION(ReduceSum)
OP_RUNTIME_REDUCTION(ReduceMean)
OP_RUNTIME_REDUCTION(ReduceMax)
OP_RUNTIME_REDUCTION(ReduceMin)
#undef OP_RUNTIME_REDUCTION

// A block for each row of a run.
inline void GetBroadCastMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const ge::Shape&,
                                      const ge::Shape& dstShape, uint32_t, bool, uint32_t& maxValue,
                                      uint32_t& minValue) {
    minValue = 16 * 32;
    maxValue = static_cast<uint32_t>(std::min<int64_t>((dstShape.GetDim(0) + 15) / 16, 16)) * minValue;
}

inline bool GetRmsNormMaxMinTmpSize(const ge::Shape& srcShape, uint32_t typeSize, uint32_t& maxValue,
                                    uint32_t& minValue, bool = false) {
    op_runtime::norm_bytes(srcShape.GetDim(0) * srcShape.GetDim(1), srcShape.GetDim(2), typeSize, maxValue, minValue);
    return true;
}
template <typename Tiling>
bool GetRmsNormTilingInfo(const ge::Shape& srcShape, const ge::Shape& originSrcShape, uint32_t stackBufferByteSize,
                          uint32_t typeSize, Tiling& tiling, bool = false) {
    auto plain = op_runtime::describe_rows<tiling::RmsNormTiling>(srcShape, originSrcShape.GetDim(2));
    plain.reciprocalOfHLength = 1.0F / static_cast<float>(plain.originalHLength);
    op_runtime::hand_over(tiling, plain);
    uint32_t most = 0;
    uint32_t least = 0;
    return GetRmsNormMaxMinTmpSize(srcShape, typeSize, most, least) && stackBufferByteSize >= least;
}

// The shape is B, S, H, and H before its padding.
inline void GetLayerNormMaxMinTmpSize(const ge::Shape& srcShape, uint32_t typeSize, bool, uint32_t& maxValue,
                                      uint32_t& minValue) {
    GetRmsNormMaxMinTmpSize(srcShape, typeSize, maxValue, minValue);
}
template <typename Tiling>
void GetLayerNormNDTilingInfo(const ge::Shape& srcShape, uint32_t, uint32_t, bool, Tiling& tiling) {
    op_runtime::hand_over(
        tiling, op_runtime::describe_rows<tiling::LayerNormTiling>(srcShape, op_runtime::columns_of(srcShape)));
}

// The shape is A and R.
inline void GetLayerNormMaxMinTmpSize(const ge::Shape& srcShape, uint32_t typeSize, bool, bool, bool,
                                      uint32_t& maxValue, uint32_t& minValue) {
    op_runtime::norm_bytes(srcShape.GetDim(0), srcShape.GetDim(1), typeSize, maxValue, minValue);
}
template <typename Tiling>
void GetLayerNormNDTilingInfo(const ge::Shape& srcShape, uint32_t, uint32_t, bool, bool, Tiling& tiling) {
    tiling::LayerNormSeparateTiling plain;
    plain.aLength = srcShape.GetDim(0);
    plain.rLength = srcShape.GetDim(1);
    op_runtime::hand_over(tiling, plain);
}

template <typename Tiling>
void SoftMaxTilingFunc(const ge::Shape& srcShape, uint32_t, uint32_t, Tiling& softmaxTiling) {
    tiling::SoftMaxTiling plain;
    plain.srcK = op_runtime::columns_of(srcShape);
    plain.srcSize = srcShape.GetShapeSize();
    plain.srcM = plain.srcSize / plain.srcK;
    op_runtime::hand_over(softmaxTiling, plain);
}
template <typename Tiling>
void SoftMaxFlashV2TilingFunc(const ge::Shape& srcShape, uint32_t dataTypeSize1, uint32_t, uint32_t localWorkSpaceSize,
                              Tiling& softmaxFlashTiling, bool = false, bool = false, bool = false) {
    SoftMaxTilingFunc(srcShape, dataTypeSize1, localWorkSpaceSize, softmaxFlashTiling);
}

}  // namespace AscendC
