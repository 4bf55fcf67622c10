// DataCopy and DataCopyPad.
#pragma once

#include "tensor.h"

namespace AscendC {

struct DataCopyParams {
    DataCopyParams() {}
    DataCopyParams(uint16_t count, uint16_t len, uint16_t srcStrideIn, uint16_t dstStrideIn)
        : blockCount(count), blockLen(len), srcGap(srcStrideIn), dstGap(dstStrideIn) {}
    uint16_t blockCount = 1;
    uint16_t blockLen = 0;
    union {
        uint16_t srcGap = 0;
        uint16_t srcStride;
    };
    union {
        uint16_t dstGap = 0;
        uint16_t dstStride;
    };
};

struct DataCopyExtParams {
    uint16_t blockCount = 1;
    uint32_t blockLen = 0;
    ascendsim::CopyField<uint32_t, int64_t> srcStride = 0;
    ascendsim::CopyField<uint32_t, int64_t> dstStride = 0;
    uint32_t rsv = 0;

    DataCopyExtParams() = default;
    DataCopyExtParams(uint16_t count, uint32_t len, decltype(srcStride) src, decltype(dstStride) dst, uint32_t rsvIn)
        : blockCount(count), blockLen(len), srcStride(src), dstStride(dst), rsv(rsvIn) {}
};

template <typename T>
struct DataCopyPadExtParams {
    DataCopyPadExtParams() = default;
    DataCopyPadExtParams(bool pad, uint8_t left, uint8_t right, T value)
        : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value) {}
    bool isPad = false;
    uint8_t leftPadding = 0;
    uint8_t rightPadding = 0;
    T paddingValue = 0;
};

struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> {
    using DataCopyPadExtParams::DataCopyPadExtParams;
};

enum class PaddingMode : uint8_t { Normal, Compact };

constexpr uint32_t K_MAX_DIM = 8;

// One axis, innermost first. That one counts burstLen in blocks, and `stride` is the gap between bursts.
struct SliceInfo {
    uint32_t startIndex = 0;
    uint32_t endIndex = ONE_BLK_SIZE - 1;
    uint32_t stride = 0;
    uint32_t burstLen = ONE_BLK_SIZE;
    uint32_t shapeValue = 0;
};

struct Nz2NdParamsFull {
    uint16_t ndNum = 1;
    uint16_t nValue = 0;
    uint16_t dValue = 0;
    uint16_t srcNdMatrixStride = 1;
    uint16_t srcNStride = 0;
    uint16_t dstDStride = 0;
    uint16_t dstNdMatrixStride = 1;

    Nz2NdParamsFull() = default;
    Nz2NdParamsFull(uint16_t matrices, uint16_t n, uint16_t d, uint16_t srcMatrix, uint16_t srcN, uint16_t dstD,
                    uint16_t dstMatrix)
        : ndNum(matrices),
          nValue(n),
          dValue(d),
          srcNdMatrixStride(srcMatrix),
          srcNStride(srcN),
          dstDStride(dstD),
          dstNdMatrixStride(dstMatrix) {}
};

struct Nd2NzParams {
    uint16_t ndNum = 0;
    uint16_t nValue = 0;
    ascendsim::CopyField<uint16_t, uint32_t> dValue = 0;
    ascendsim::CopyField<uint16_t, uint64_t> srcNdMatrixStride = 0;
    ascendsim::CopyField<uint16_t, uint64_t> srcDValue = 0;
    uint16_t dstNzC0Stride = 0;
    uint16_t dstNzNStride = 0;
    ascendsim::CopyField<uint16_t, uint32_t> dstNzMatrixStride = 0;

    Nd2NzParams() = default;
    Nd2NzParams(uint16_t matrices, uint16_t n, decltype(dValue) d, decltype(srcDValue) srcMatrix,
                decltype(srcDValue) srcD, uint16_t c0Stride, uint16_t nStride, decltype(dValue) dstMatrix)
        : ndNum(matrices),
          nValue(n),
          dValue(d),
          srcNdMatrixStride(srcMatrix),
          srcDValue(srcD),
          dstNzC0Stride(c0Stride),
          dstNzNStride(nStride),
          dstNzMatrixStride(dstMatrix) {}
};

}  // namespace AscendC

namespace ascendsim {

inline void copy_blocks(const Call& call, const Address& dst, const Address& src,
                        const AscendC::DataCopyParams& params) {
    require_range(call, "blockCount", params.blockCount, 0, 4095);
    int64_t unit = dst.memory == Memory::kBias ? kChip.bias_table_unit_bytes : kBlockBytes;
    if (dst.memory == Memory::kScales) unit = 4 * kBlockBytes;
    const int64_t bytes = params.blockLen * unit;
    copy_rows(call, dst, src,
              {params.blockCount, bytes, bytes + params.dstGap * unit, bytes + params.srcGap * kBlockBytes});
}

inline void copy_count(const Call& call, const Address& dst, const Address& src, int64_t bytes) {
    if (bytes % kBlockBytes != 0)
        reject(call, "count is not a whole number of 32-byte blocks, so the tail would be dropped");
    require_range(call, "the number of blocks", bytes / kBlockBytes, 0, 65535);
    copy_rows(call, dst, src, {1, bytes, 0, 0});
}

inline void copy_bytes(const Call& call, const Address& dst, const Address& src,
                       const AscendC::DataCopyExtParams& params, int64_t element, Padding padding) {
    require_range(call, "blockCount", params.blockCount, 0, 4095);
    require_range(call, "blockLen", params.blockLen, 0, 2097151);
    if (padding.is_compact && !kChip.has_compact_padding) reject(call, "only the 950 has PaddingMode::Compact");
    require_range(call, "the left padding in bytes", padding.left_bytes, 0, kBlockBytes);
    require_range(call, "the right padding in bytes", padding.right_bytes, 0, kBlockBytes);
    if (params.blockLen % element != 0) reject(call, "blockLen is not a whole number of elements");
    const int64_t bytes = params.blockLen;
    const int64_t padded = padding.is_compact ? bytes
                                              : (padding.left_bytes + bytes + padding.right_bytes + kBlockBytes - 1) /
                                                    kBlockBytes * kBlockBytes;
    const bool inward = src.memory == Memory::kGlobal;
    if (kChip.limits_ub_stride)
        require_range(call, "the stride in UB", inward ? params.dstStride : params.srcStride, 0, 65535);
    const int64_t dst_step =
        inward ? padded + (padding.is_compact ? 0 : params.dstStride * kBlockBytes) : bytes + params.dstStride;
    const int64_t src_step =
        inward ? bytes + params.srcStride : padded + (padding.is_compact ? 0 : params.srcStride * kBlockBytes);
    copy_padded(call, dst, src, {params.blockCount, bytes, dst_step, src_step}, padding);
}

template <typename T, typename Value>
Padding padding_of(const AscendC::DataCopyPadExtParams<Value>& pad, AscendC::PaddingMode mode) {
    if (mode == AscendC::PaddingMode::Compact) return {0, 0, pad.isPad, bits_of(pad.paddingValue), true};
    constexpr int64_t kElement = sizeof(T);
    return {pad.leftPadding * kElement, pad.rightPadding * kElement, pad.isPad, bits_of(pad.paddingValue)};
}

inline void copy_to_nz(const Call& call, Address dst, Address src, const AscendC::Nd2NzParams& p, int64_t element,
                       bool transposes) {
    require_range(call, "ndNum", p.ndNum, 0, 4095);
    require_range(call, "nValue", p.nValue, 0, 16384);
    require_range(call, "dValue", p.dValue, 0, 65535);
    if (p.ndNum == 0 || p.nValue == 0 || p.dValue == 0) return;
    require_range(call, "srcDValue", p.srcDValue, 1, kChip.has_wide_copy_fields ? (int64_t{1} << 40) - 1 : 65535);
    require_range(call, "dstNzC0Stride", p.dstNzC0Stride, 1, 16384);
    require_range(call, "dstNzNStride", p.dstNzNStride, 1, 16384);
    if (p.ndNum > 1) require_range(call, "dstNzMatrixStride", p.dstNzMatrixStride, 0, 16384);
    for (int64_t matrix = 0; matrix < p.ndNum; ++matrix) {
        copy_nd_to_nz(call, dst, src, {p.nValue, p.dValue * element, 0, static_cast<int64_t>(p.srcDValue) * element},
                      {p.dstNzNStride * kBlockBytes, p.dstNzC0Stride * kBlockBytes, transposes});
        dst.offset += p.dstNzMatrixStride * element;
        src.offset += static_cast<int64_t>(p.srcNdMatrixStride) * element;
    }
}

inline void copy_slices(const Call& call, Address dst, Address src, const AscendC::SliceInfo* to,
                        const AscendC::SliceInfo* from, int64_t axis, int64_t element) {
    const auto pitch = [&](const AscendC::SliceInfo* slices) {
        int64_t bytes = element;
        for (int64_t inner = 0; inner < axis; ++inner) bytes *= slices[inner].shapeValue;
        return bytes;
    };
    const int64_t burst = axis == 0 ? from->burstLen * kBlockBytes / element : 1;
    const int64_t count =
        (from[axis].endIndex - from[axis].startIndex + 1 + from[axis].stride) / (burst + from[axis].stride);
    const Rows rows{count, burst * element, (burst + to[axis].stride) * pitch(to),
                    (burst + from[axis].stride) * pitch(from)};
    dst.offset += to[axis].startIndex * pitch(to);
    src.offset += from[axis].startIndex * pitch(from);
    if (axis == 0) return copy_rows(call, dst, src, rows);
    for (int64_t i = 0; i < count; ++i, dst.offset += rows.dst_step, src.offset += rows.src_step)
        copy_slices(call, dst, src, to, from, axis - 1, element);
}

inline AscendC::DataCopyExtParams widen(const AscendC::DataCopyParams& params) {
    return {params.blockCount, params.blockLen, params.srcGap, params.dstGap, 0};
}

}  // namespace ascendsim

namespace AscendC {

#define ASCENDSIM_DATA_COPY(Dst, Src)                                                                         \
    template <typename T>                                                                                     \
    void DataCopy(const Dst<T>& dst, const Src<T>& src, const DataCopyParams& repeatParams, ASCENDSIM_SITE) { \
        ascendsim::copy_blocks({"DataCopy", site}, ascendsim::at(dst), ascendsim::at(src), repeatParams);     \
    }                                                                                                         \
    template <typename T>                                                                                     \
    void DataCopy(const Dst<T>& dst, const Src<T>& src, const uint32_t count, ASCENDSIM_SITE) {               \
        ascendsim::copy_count({"DataCopy", site}, ascendsim::at(dst), ascendsim::at(src),                     \
                              ascendsim::bytes_of<T>(count));                                                 \
    }
ASCENDSIM_DATA_COPY(LocalTensor, GlobalTensor)
ASCENDSIM_DATA_COPY(GlobalTensor, LocalTensor)
ASCENDSIM_DATA_COPY(LocalTensor, LocalTensor)
#undef ASCENDSIM_DATA_COPY

// From L1 to the bias table. blockLen counts the source.
template <typename U, typename = std::enable_if_t<sizeof(U) == 2>>
void DataCopy(const LocalTensor<float>& dst, const LocalTensor<U>& src, const DataCopyParams& p, ASCENDSIM_SITE) {
    using namespace ascendsim;
    const int64_t bytes = int64_t{p.blockLen} * kChip.bias_table_unit_bytes;
    copy_rows(
        {"DataCopy", site}, at(dst), at(src),
        {p.blockCount, bytes, 2 * bytes + p.dstGap * kChip.bias_table_unit_bytes, bytes + p.srcGap * kBlockBytes});
}

template <typename T, bool enableSmallC0 = false>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& intriParams, ASCENDSIM_SITE) {
    if (enableSmallC0) ascendsim::not_implemented({"DataCopy", site}, "enableSmallC0");
    ascendsim::copy_to_nz({"DataCopy", site}, ascendsim::at(dst), ascendsim::at(src), intriParams, sizeof(T), false);
}

template <typename T, template <typename> class Dst, template <typename> class Src>
void DataCopy(const Dst<T>& dst, const Src<T>& src, const SliceInfo dstSliceInfo[], const SliceInfo srcSliceInfo[],
              const uint32_t dimValue = 1, ASCENDSIM_SITE) {
    ascendsim::require_range({"DataCopy", site}, "dimValue", dimValue, 1, K_MAX_DIM);
    ascendsim::copy_slices({"DataCopy", site}, ascendsim::at(dst), ascendsim::at(src), dstSliceInfo, srcSliceInfo,
                           dimValue - 1, sizeof(T));
}

// One copy for each strip of 16 columns, as on the card.
template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Nz2NdParamsFull& intriParams,
              ASCENDSIM_SITE) {
    using namespace ascendsim;
    const Call call{"DataCopy", site};
    const Nz2NdParamsFull& p = intriParams;
    constexpr int64_t kElement = sizeof(T);
    constexpr int64_t kStripBytes = BLOCK_CUBE * kElement;
    if (p.dValue % BLOCK_CUBE != 0) reject(call, "dValue is no multiple of 16");
    for (int64_t matrix = 0; matrix < p.ndNum; ++matrix) {
        for (int64_t strip = 0; strip < p.dValue / BLOCK_CUBE; ++strip) {
            copy_rows(call, at(dst, matrix * p.dstNdMatrixStride * kElement + strip * kStripBytes),
                      at(src, (matrix * p.srcNdMatrixStride * BLOCK_CUBE + strip * p.srcNStride) * kStripBytes),
                      {p.nValue, kStripBytes, p.dstDStride * kElement, kStripBytes});
        }
    }
}

#if __NPU_ARCH__ == 3510
struct Dn2NzParams {
    uint16_t dnNum = 0;
    uint16_t nValue = 0;
    uint32_t dValue = 0;
    uint64_t srcDnMatrixStride = 0;
    uint64_t srcDValue = 0;
    uint16_t dstNzC0Stride = 0;
    uint16_t dstNzNStride = 0;
    uint32_t dstNzMatrixStride = 0;
};

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Dn2NzParams& p, ASCENDSIM_SITE) {
    ascendsim::copy_to_nz({"DataCopy", site}, ascendsim::at(dst), ascendsim::at(src),
                          {p.dnNum, p.nValue, p.dValue, p.srcDnMatrixStride, p.srcDValue, p.dstNzC0Stride,
                           p.dstNzNStride, p.dstNzMatrixStride},
                          sizeof(T), true);
}

struct NdDmaConfig {
    static constexpr uint16_t unsetPad = 0xFFFF;
    bool isNearestValueMode = false;
    uint16_t loopLpSize = unsetPad;
    uint16_t loopRpSize = unsetPad;
    bool ascOptimize = false;
};
inline constexpr NdDmaConfig kDefaultNdDmaConfig;

template <uint8_t dim>
struct NdDmaLoopInfo {
    uint64_t loopSrcStride[dim] = {};
    uint32_t loopDstStride[dim] = {};
    uint32_t loopSize[dim] = {};
    uint8_t loopLpSize[dim] = {};
    uint8_t loopRpSize[dim] = {};
};
template <typename T, uint8_t dim>
struct NdDmaParams {
    NdDmaLoopInfo<dim> loopInfo;
    T constantValue;
};
template <uint8_t dim>
using MultiCopyLoopInfo = NdDmaLoopInfo<dim>;
template <typename T, uint8_t dim>
using MultiCopyParams = NdDmaParams<T, dim>;
using MultiCopyConfig = NdDmaConfig;

template <typename T, uint8_t dim, ASCENDSIM_CONFIG(NdDmaConfig) config = kDefaultNdDmaConfig>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const NdDmaParams<T, dim>& params,
              ASCENDSIM_SITE) {
    using namespace ascendsim;
    const NdDmaLoopInfo<dim>& loops = params.loopInfo;
    Axis axes[dim];
    for (int i = 0; i < dim; ++i) {
        axes[i] = {loops.loopSize[i], loops.loopDstStride[i], static_cast<int64_t>(loops.loopSrcStride[i]),
                   config.loopLpSize == config.unsetPad ? loops.loopLpSize[i] : config.loopLpSize,
                   config.loopRpSize == config.unsetPad ? loops.loopRpSize[i] : config.loopRpSize};
    }
    const uint64_t value = bits_of(params.constantValue);
    copy_axes({"DataCopy", site}, at(dst), at(src), axes, dim, config.isNearestValueMode ? nullptr : &value);
}

// This copy has a cache of its own, which is not modelled.
inline void NdDmaDci() {}
#endif

template <typename T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& dataCopyParams,
                 const DataCopyPadExtParams<T>& padParams, ASCENDSIM_SITE) {
    using namespace ascendsim;
    copy_bytes({"DataCopyPad", site}, at(dst), at(src), dataCopyParams, sizeof(T), padding_of<T>(padParams, mode));
}

template <typename T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& dataCopyParams,
                 const DataCopyPadParams& padParams, ASCENDSIM_SITE) {
    using namespace ascendsim;
    copy_bytes({"DataCopyPad", site}, at(dst), at(src), widen(dataCopyParams), sizeof(T),
               padding_of<T>(padParams, mode));
}

template <typename T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& dataCopyParams,
                 ASCENDSIM_SITE) {
    ascendsim::copy_bytes({"DataCopyPad", site}, ascendsim::at(dst), ascendsim::at(src), dataCopyParams, sizeof(T),
                          {0, 0, false, 0, mode == PaddingMode::Compact});
}

template <typename T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& dataCopyParams,
                 ASCENDSIM_SITE) {
    DataCopyPad<T, mode>(dst, src, ascendsim::widen(dataCopyParams), site);
}

}  // namespace AscendC
