// Copies out of L0C.
#pragma once

#include "tensor.h"

namespace AscendC {

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR };

struct FixpipeConfig {
    CO2Layout format;
#if __NPU_ARCH__ == 3510
    bool isToUB = false;
#endif
};
constexpr FixpipeConfig CFG_NZ = {CO2Layout::NZ};
constexpr FixpipeConfig CFG_ROW_MAJOR = {CO2Layout::ROW_MAJOR};

}  // namespace AscendC

namespace ascendsim {

// The fields that all three parameter structs have.
struct CopyOutFields {
    CopyOutFields() = default;
    CopyOutFields(uint16_t n, uint16_t m, uint16_t src, uint32_t dst)
        : nSize(n), mSize(m), srcStride(src), dstStride(dst) {}
    uint16_t nSize = 0;
    uint16_t mSize = 0;
    uint16_t srcStride = 0;
    uint32_t dstStride = 0;
    QuantMode_t quantPre = QuantMode_t::NoQuant;
    uint8_t unitFlag = 0;
};

inline CopyOut describe_copy_out(const Call& call, const Address& dst, const Address& src, const CopyOutFields& fields,
                                 int64_t stride_unit, bool row_major, bool relu, bool splits_channels) {
    if (splits_channels) not_implemented(call, "channel split");
    require_range(call, "nSize", fields.nSize, 0, 4095);
    require_range(call, "dstStride", fields.dstStride, 1, UINT32_MAX);
    if (row_major && kChip.fixpipe_limits_rows) require_range(call, "mSize", fields.mSize, 0, 8192);
    if (!row_major && fields.nSize % 16 != 0) reject(call, "nSize is no multiple of 16");
    const auto quantisation =
        fields.quantPre <= DEQF16 ? static_cast<Quantisation>(fields.quantPre) : Quantisation::kOther;
    return {dst,       src,  fields.mSize, fields.nSize,   fields.srcStride, fields.dstStride * stride_unit,
            row_major, relu, quantisation, fields.unitFlag};
}

inline void copy_out_matrices(const Call& call, CopyOut copy, int64_t matrices, int64_t src_step, int64_t dst_step) {
    if (copy.row_major) {
        copy.matrices = matrices;
        copy.src_matrix_step = src_step;
        copy.dst_matrix_step = dst_step;
    }
    copy_out(call, copy);
}

}  // namespace ascendsim

namespace AscendC {

struct FixpipeParamsV220 : ascendsim::CopyOutFields {
    FixpipeParamsV220() = default;
    FixpipeParamsV220(uint16_t n, uint16_t m, uint16_t src, uint32_t dst, bool relu)
        : CopyOutFields(n, m, src, dst), reluEn(relu) {}
    uint64_t deqScalar = 0;
    uint16_t ndNum = 1;
    uint16_t srcNdStride = 0;
    uint16_t dstNdStride = 0;
    bool reluEn = false;
    bool isChannelSplit = false;
};

struct DataCopyCO12DstParams : ascendsim::CopyOutFields {
    DataCopyCO12DstParams() = default;
    DataCopyCO12DstParams(uint16_t n, uint16_t m, uint32_t dst, uint16_t src, QuantMode_t quant, uint8_t relu,
                          bool split, bool nz2nd)
        : CopyOutFields(n, m, src, dst), reluPre(relu), channelSplit(split), nz2ndEn(nz2nd) {
        quantPre = quant;
    }
    uint8_t sid = 0;
    uint8_t reluPre = 0;
    bool channelSplit = false;
    bool nz2ndEn = false;
};

inline void SetFixpipeNz2ndFlag(uint16_t ndNum, uint16_t srcNdStride, uint16_t dstNdStride, ASCENDSIM_SITE) {
    set_register({"SetFixpipeNz2ndFlag", site}, ascendsim::Register::kNzToNd,
                 ndNum | uint64_t{srcNdStride} << 16 | uint64_t{dstNdStride} << 32);
}

// On the 950 the vendor's header hands FixpipeParamsV220's dstStride on unchanged, so there it always counts elements.
#define ASCENDSIM_FIXPIPE(Dst)                                                                                         \
    template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR>                                     \
    void Fixpipe(const Dst<T>& dst, const LocalTensor<U>& src, const FixpipeParamsV220& p, ASCENDSIM_SITE) {           \
        using namespace ascendsim;                                                                                     \
        const Call call{"Fixpipe", site};                                                                              \
        constexpr bool kRowMajor = config.format == CO2Layout::ROW_MAJOR;                                              \
        if (p.ndNum > 1) require_range(call, "srcNdStride", p.srcNdStride, 0, 512);                                    \
        CopyOut copy = describe_copy_out(                                                                              \
            call, at(dst), at(src), p, kRowMajor || kChip.fixpipe_nz_stride_counts_elements ? sizeof(T) : kBlockBytes, \
            kRowMajor, p.reluEn, p.isChannelSplit);                                                                    \
        copy.scale_bits = p.deqScalar;                                                                                 \
        copy_out_matrices(call, copy, p.ndNum, p.srcNdStride * int64_t{1024}, p.dstNdStride * sizeof(T));              \
    }                                                                                                                  \
    template <typename T, typename U>                                                                                  \
    void DataCopy(const Dst<T>& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& p, ASCENDSIM_SITE) {      \
        using namespace ascendsim;                                                                                     \
        const Call call{"DataCopy", site};                                                                             \
        if (p.quantPre == DEQF16) not_implemented(call, "a scale from SetFixpipePreQuantFlag");                        \
        const uint64_t nd = p.nz2ndEn ? read_register(call, Register::kNzToNd) : 1;                                    \
        const CopyOut copy = describe_copy_out(call, at(dst), at(src), p, p.nz2ndEn ? sizeof(T) : kBlockBytes,         \
                                               p.nz2ndEn, p.reluPre != 0, p.channelSplit);                             \
        copy_out_matrices(call, copy, nd & 0xFFFF, (nd >> 16 & 0xFFFF) * kChip.fixpipe_nd_stride_unit_bytes,           \
                          (nd >> 32) * sizeof(T));                                                                     \
    }
ASCENDSIM_FIXPIPE(GlobalTensor)
ASCENDSIM_FIXPIPE(LocalTensor)
#undef ASCENDSIM_FIXPIPE

#if __NPU_ARCH__ == 3510
struct Nz2NdParams {
    uint16_t ndNum = 1;
    uint16_t srcNdStride = 0;
    uint32_t dstNdStride = 0;
};

template <CO2Layout format = CO2Layout::ROW_MAJOR>
struct FixpipeParamsArch3510 : ascendsim::CopyOutFields {
    using CopyOutFields::CopyOutFields;
    uint64_t deqScalar = 0;
    bool reluEn = false;
    uint8_t dualDstCtl = 0;
    bool subBlockId = false;
    std::conditional_t<format == CO2Layout::ROW_MAJOR, Nz2NdParams, uint8_t> params = {};
    bool isChannelSplit = false;
};
template <CO2Layout format = CO2Layout::ROW_MAJOR>
using FixpipeParamsC310 = FixpipeParamsArch3510<format>;

template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR, template <typename> class Dst>
void Fixpipe(const Dst<T>& dst, const LocalTensor<U>& src, const FixpipeParamsArch3510<config.format>& p,
             ASCENDSIM_SITE) {
    using namespace ascendsim;
    const Call call{"Fixpipe", site};
    constexpr bool kRowMajor = config.format == CO2Layout::ROW_MAJOR;
    CopyOut copy = describe_copy_out(call, at(dst), at(src), p, sizeof(T), kRowMajor, p.reluEn, p.isChannelSplit);
    copy.scale_bits = p.deqScalar;
    if (copy.dst.memory == Memory::kUb) {
        require_range(call, "dualDstCtl", p.dualDstCtl, 0, 2);
        if (p.dualDstCtl != 0 && (p.reluEn || p.quantPre != NoQuant))
            reject(call, "dualDstCtl allows no ReLU and no quantPre");
        if (p.dualDstCtl != 0 && (p.dualDstCtl == 1 ? p.mSize % 2 : p.nSize % 32) != 0)
            reject(call, "dualDstCtl cannot halve this size");
        copy.ub_target = static_cast<UbTarget>(p.dualDstCtl == 0 ? int{p.subBlockId} : p.dualDstCtl + 1);
    }
    if constexpr (kRowMajor) {
        copy_out_matrices(call, copy, p.params.ndNum, p.params.srcNdStride * int64_t{64},
                          p.params.dstNdStride * sizeof(T));
    } else {
        copy_out(call, copy);
    }
}
#endif

}  // namespace AscendC
