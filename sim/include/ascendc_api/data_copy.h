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
    const int64_t unit = dst.memory == Memory::kBias ? kChip.bias_table_unit_bytes : kBlockBytes;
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
    require_range(call, "the left padding in bytes", padding.left_bytes, 0, kBlockBytes);
    require_range(call, "the right padding in bytes", padding.right_bytes, 0, kBlockBytes);
    if (params.blockLen % element != 0) reject(call, "blockLen is not a whole number of elements");
    const int64_t bytes = params.blockLen;
    const int64_t padded =
        (padding.left_bytes + bytes + padding.right_bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
    const bool inward = src.memory == Memory::kGlobal;
    if (kChip.limits_ub_stride)
        require_range(call, "the stride in UB", inward ? params.dstStride : params.srcStride, 0, 65535);
    const int64_t dst_step = inward ? padded + params.dstStride * kBlockBytes : bytes + params.dstStride;
    const int64_t src_step = inward ? bytes + params.srcStride : padded + params.srcStride * kBlockBytes;
    copy_padded(call, dst, src, {params.blockCount, bytes, dst_step, src_step}, padding);
}

template <typename T, typename Value>
Padding padding_of(const AscendC::DataCopyPadExtParams<Value>& pad) {
    constexpr int64_t kElement = sizeof(T);
    return {pad.leftPadding * kElement, pad.rightPadding * kElement, pad.isPad, bits_of(pad.paddingValue)};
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
        ascendsim::copy_count({"DataCopy", site}, ascendsim::at(dst), ascendsim::at(src), count * sizeof(T)); \
    }
ASCENDSIM_DATA_COPY(LocalTensor, GlobalTensor)
ASCENDSIM_DATA_COPY(GlobalTensor, LocalTensor)
ASCENDSIM_DATA_COPY(LocalTensor, LocalTensor)
#undef ASCENDSIM_DATA_COPY

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& intriParams, ASCENDSIM_SITE) {
    using namespace ascendsim;
    const Call call{"DataCopy", site};
    const Nd2NzParams& p = intriParams;
    constexpr int64_t kElement = sizeof(T);
    require_range(call, "ndNum", p.ndNum, 0, 4095);
    require_range(call, "nValue", p.nValue, 0, 16384);
    require_range(call, "dValue", p.dValue, 0, 65535);
    require_range(call, "srcDValue", p.srcDValue, 1, 65535);
    require_range(call, "dstNzC0Stride", p.dstNzC0Stride, 1, 16384);
    require_range(call, "dstNzNStride", p.dstNzNStride, 1, 16384);
    if (p.ndNum > 1) require_range(call, "dstNzMatrixStride", p.dstNzMatrixStride, 0, 16384);
    for (int64_t matrix = 0; matrix < p.ndNum; ++matrix) {
        copy_nd_to_nz(call, at(dst, matrix * p.dstNzMatrixStride * kElement),
                      at(src, matrix * p.srcNdMatrixStride * kElement),
                      {p.nValue, p.dValue * kElement, 0, static_cast<int64_t>(p.srcDValue) * kElement},
                      {p.dstNzNStride * kBlockBytes, p.dstNzC0Stride * kBlockBytes});
    }
}

template <typename T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& dataCopyParams,
                 const DataCopyPadExtParams<T>& padParams, ASCENDSIM_SITE) {
    using namespace ascendsim;
    copy_bytes({"DataCopyPad", site}, at(dst), at(src), dataCopyParams, sizeof(T), padding_of<T>(padParams));
}

template <typename T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& dataCopyParams,
                 const DataCopyPadParams& padParams, ASCENDSIM_SITE) {
    using namespace ascendsim;
    copy_bytes({"DataCopyPad", site}, at(dst), at(src), widen(dataCopyParams), sizeof(T), padding_of<T>(padParams));
}

template <typename T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& dataCopyParams,
                 ASCENDSIM_SITE) {
    ascendsim::copy_bytes({"DataCopyPad", site}, ascendsim::at(dst), ascendsim::at(src), dataCopyParams, sizeof(T), {});
}

template <typename T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& dataCopyParams,
                 ASCENDSIM_SITE) {
    DataCopyPad(dst, src, ascendsim::widen(dataCopyParams), site);
}

}  // namespace AscendC
