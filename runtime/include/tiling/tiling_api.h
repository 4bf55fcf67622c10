// The tiling functions of the high-level API. Sizes are those that the simulator's own forms need, not the vendor's.
#pragma once

#include <cmath>
#include <numeric>

#include "graph/tensor.h"
#include "register/tilingdata_base.h"
#include "tiling/matmul_tiling.h"
#include "tiling/platform/platform_ascendc.h"

namespace op_runtime {

// Every high-level call can work on eight rows at a time, with three fp32 copies of each and some sums.
inline uint32_t temporary_bytes(int64_t rows, int64_t columns) {
    return static_cast<uint32_t>((rows + 7) / 8 * 8 * (3 * ((columns + 7) / 8 * 8) + 160) * 4);
}
inline int64_t columns_of(const ge::Shape& shape) { return std::max<int64_t>(shape.GetDim(shape.GetDimNum() - 1), 1); }
inline uint32_t least_bytes(const ge::Shape& shape) { return temporary_bytes(8, columns_of(shape)) / 8 + 1024; }
inline uint32_t most_bytes(const ge::Shape& shape) {
    return temporary_bytes(shape.GetShapeSize() / columns_of(shape), columns_of(shape));
}

template <typename Tiling>
void describe_rows(const ge::Shape& shape, const ge::Shape& original, Tiling& tiling) {
    tiling.set_bLength(1);
    tiling.set_sLength(shape.GetShapeSize() / columns_of(shape));
    tiling.set_hLength(columns_of(shape));
    tiling.set_originalHLength(columns_of(original));
}

}  // namespace op_runtime

// Host code only takes its size.
using half = uint16_t;

namespace AscendC {

constexpr int32_t BLOCK_CUBE = 16;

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
OP_RUNTIME_SIZES(SoftMaxFlashV2)
OP_RUNTIME_SIZES(Gelu)
#undef OP_RUNTIME_SIZES

#define OP_RUNTIME_POINTWISE(Name)                                                                      \
    inline void Get##Name##MaxMinTmpSize(const ge::Shape& srcShape, uint32_t, bool, uint32_t& maxValue, \
                                         uint32_t& minValue) {                                          \
        minValue = 1024;                                                                                \
        maxValue = std::max<uint32_t>(minValue, (srcShape.GetShapeSize() + 63) / 64 * 1024);            \
    }
OP_RUNTIME_POINTWISE(Sigmoid)
OP_RUNTIME_POINTWISE(Tanh)
#undef OP_RUNTIME_POINTWISE

inline void GetSwiGLUMaxMinTmpSize(const ge::Shape& srcShape, uint32_t typeSize, uint32_t& maxValue, uint32_t& minValue,
                                   bool isReuseSource) {
    GetSigmoidMaxMinTmpSize(srcShape, typeSize, isReuseSource, maxValue, minValue);
}
inline void GetAscendQuantMaxMinTmpSize(const ge::Shape& srcShape, uint32_t typeSize, uint32_t& maxValue,
                                        uint32_t& minValue) {
    GetSigmoidMaxMinTmpSize(srcShape, typeSize, false, maxValue, minValue);
}
inline void GetAscendDequantMaxMinTmpSize(const ge::Shape& srcShape, uint32_t typeSize, uint32_t& maxValue,
                                          uint32_t& minValue) {
    GetSigmoidMaxMinTmpSize(srcShape, typeSize, false, maxValue, minValue);
}
inline bool GetRmsNormMaxMinTmpSize(const ge::Shape& srcShape, uint32_t, uint32_t& maxValue, uint32_t& minValue,
                                    bool = false) {
    minValue = op_runtime::least_bytes(srcShape);
    maxValue = op_runtime::most_bytes(srcShape);
    return true;
}
inline void GetLayerNormMaxMinTmpSize(const ge::Shape& srcShape, uint32_t typeSize, bool, uint32_t& maxValue,
                                      uint32_t& minValue) {
    GetRmsNormMaxMinTmpSize(srcShape, typeSize, maxValue, minValue);
}

inline void SoftMaxTilingFunc(const ge::Shape& srcShape, uint32_t, uint32_t, optiling::SoftMaxTiling& softmaxTiling) {
    softmaxTiling.set_srcK(op_runtime::columns_of(srcShape));
    softmaxTiling.set_srcM(srcShape.GetShapeSize() / op_runtime::columns_of(srcShape));
    softmaxTiling.set_srcSize(srcShape.GetShapeSize());
}
inline void SoftMaxFlashV2TilingFunc(const ge::Shape& srcShape, uint32_t dataTypeSize1, uint32_t,
                                     uint32_t localWorkSpaceSize, optiling::SoftMaxTiling& softmaxFlashTiling,
                                     bool = false, bool = false, bool = false) {
    SoftMaxTilingFunc(srcShape, dataTypeSize1, localWorkSpaceSize, softmaxFlashTiling);
}
inline bool GetRmsNormTilingInfo(const ge::Shape& srcShape, const ge::Shape& originSrcShape,
                                 uint32_t stackBufferByteSize, uint32_t, optiling::RmsNormTiling& tiling,
                                 bool = false) {
    op_runtime::describe_rows(srcShape, originSrcShape, tiling);
    return stackBufferByteSize >= op_runtime::least_bytes(srcShape);
}
inline void GetLayerNormNDTilingInfo(const ge::Shape& srcShape, uint32_t, uint32_t, bool,
                                     optiling::LayerNormTiling& tiling) {
    op_runtime::describe_rows(srcShape, srcShape, tiling);
}

}  // namespace AscendC
