// Copies out of L0C.
#pragma once

#include "data_copy.h"
#include "queues.h"

// Each mode with a scale has a twin, whose name starts with V, that takes a scale for each column.
// clang-format off
#define ASCENDSIM_SCALED_MODES(ROW)                      \
    ROW(DEQF16,               kInt32, kHalf,   false)    \
    ROW(QF322B8_PRE,          kFloat, kInt8,   false)    \
    ROW(REQ8,                 kInt32, kInt8,   false)    \
    ROW(QF322FP8_PRE,         kFloat, kE4m3,   true)     \
    ROW(QF322HIF8_PRE,        kFloat, kOpaque, true)     \
    ROW(QF322HIF8_PRE_HYBRID, kFloat, kOpaque, true)     \
    ROW(QS322BF16_PRE,        kInt32, kBf16,   true)     \
    ROW(QF322F16_PRE,         kFloat, kHalf,   true)     \
    ROW(QF322BF16_PRE,        kFloat, kBf16,   true)     \
    ROW(QF322F32_PRE,         kFloat, kFloat,  true)
// clang-format on
#define ASCENDSIM_ROW(name, ...) name, V##name,
enum QuantMode_t { NoQuant, F322F16, F322BF16, ASCENDSIM_SCALED_MODES(ASCENDSIM_ROW) };
#undef ASCENDSIM_ROW

namespace AscendC {

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR, COLUMN_MAJOR };

struct FixpipeConfig {
    CO2Layout format;
#if __NPU_ARCH__ == 3510
    bool isToUB = false;
#endif
};
constexpr FixpipeConfig CFG_NZ = {CO2Layout::NZ};
constexpr FixpipeConfig CFG_ROW_MAJOR = {CO2Layout::ROW_MAJOR};
constexpr FixpipeConfig CFG_COLUMN_MAJOR = {CO2Layout::COLUMN_MAJOR};

}  // namespace AscendC

namespace ascendsim {

#define ASCENDSIM_ROW(name, from, to, only_on_950)                  \
    {DType::from, DType::to, Quantisation::kOneScale, only_on_950}, \
        {DType::from, DType::to, Quantisation::kScalePerColumn, only_on_950},
constexpr Quantisation kQuantModes[] = {{DType::kNone, DType::kNone, Quantisation::kUnscaled, false},
                                        {DType::kFloat, DType::kHalf, Quantisation::kUnscaled, false},
                                        {DType::kFloat, DType::kBf16, Quantisation::kUnscaled, false},
                                        ASCENDSIM_SCALED_MODES(ASCENDSIM_ROW)};
#undef ASCENDSIM_ROW
#undef ASCENDSIM_SCALED_MODES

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
                                 int64_t stride_unit, AscendC::CO2Layout layout, bool relu, bool splits_channels) {
    const bool row_major = layout == AscendC::CO2Layout::ROW_MAJOR;
    require_range(call, "nSize", fields.nSize, 0, 4095);
    require_range(call, "dstStride", fields.dstStride, 1, UINT32_MAX);
    if (row_major && kChip.fixpipe_limits_rows) require_range(call, "mSize", fields.mSize, 0, 8192);
    if (layout == AscendC::CO2Layout::NZ && fields.nSize % (splits_channels ? 8 : 16) != 0)
        reject(call, splits_channels ? "nSize is no multiple of 8" : "nSize is no multiple of 16");
    CopyOut copy{dst,
                 src,
                 fields.mSize,
                 fields.nSize,
                 fields.srcStride,
                 fields.dstStride * stride_unit,
                 row_major,
                 relu,
                 kQuantModes[fields.quantPre],
                 fields.unitFlag};
    copy.splits_channels = splits_channels;
    copy.column_major = layout == AscendC::CO2Layout::COLUMN_MAJOR;
    return copy;
}

inline void repeat_over_matrices(CopyOut& copy, int64_t matrices, int64_t src_step, int64_t dst_step) {
    if (!copy.row_major && !copy.column_major) return;
    copy.matrices = matrices;
    copy.src_matrix_step = src_step;
    copy.dst_matrix_step = dst_step;
}

inline Address scale_table(int64_t offset) {
    return {Memory::kScales, false, DType::kUint64, offset, INT64_MAX, nullptr};
}

// Fixpipe itself brings the scales from L1 into its buffer, as many at a time as fit.
inline void run_fixpipe(const Call& call, CopyOut copy, const Address& scales = {}) {
    if (copy.quantisation.scale == Quantisation::kOneScale)
        set_register(call, Register::kFixpipeScale, copy.scale_bits);
    if (copy.quantisation.scale != Quantisation::kScalePerColumn) return copy_out(call, copy);
    if (scales.memory == Memory::kNone) reject(call, "this quantPre needs a tensor of scales");
    const int64_t most = memory_bytes(Memory::kScales) / 8;
    const int64_t element =
        copy.dst.type == DType::kFloat ? 4 : (copy.dst.type == DType::kHalf || copy.dst.type == DType::kBf16 ? 2 : 1);
    const int64_t columns = copy.n;
    copy.scales = scale_table(0);
    for (int64_t first = 0; first < columns; first += most) {
        copy.n = columns - first < most ? columns - first : most;
        Address from = scales;
        from.offset += first * 8;
        barrier(call, Pipe::kFixpipe);
        copy_rows(call, copy.scales, from, {1, (copy.n + 3) / 4 * kBlockBytes, 0, 0});
        barrier(call, Pipe::kFixpipe);
        copy_out(call, copy);
        copy.src.offset += most * copy.src_rows * 4;
        copy.dst.offset += copy.row_major
                               ? most * element
                               : copy.dst_step * (copy.column_major ? most : most / (element == 1 ? 32 : 16));
    }
}

}  // namespace ascendsim

namespace AscendC {

struct FixpipeParamsV220 : ascendsim::CopyOutFields {
    FixpipeParamsV220() = default;
    FixpipeParamsV220(uint16_t n, uint16_t m, uint16_t src, uint32_t dst, bool relu, QuantMode_t quant = NoQuant,
                      int64_t scale = 0, uint16_t matrices = 1, uint16_t srcNd = 0, uint16_t dstNd = 0,
                      uint8_t unit = 0)
        : CopyOutFields(n, m, src, dst),
          deqScalar(scale),
          ndNum(matrices),
          srcNdStride(srcNd),
          dstNdStride(dstNd),
          reluEn(relu) {
        quantPre = quant;
        unitFlag = unit;
    }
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

inline void SetFixpipeNz2ndFlag(uint16_t ndNum, uint16_t srcNdStride,
                                ascendsim::CopyField<uint16_t, uint32_t> dstNdStride, ASCENDSIM_SITE) {
    set_register({"SetFixpipeNz2ndFlag", site}, ascendsim::Register::kNzToNd,
                 ndNum | uint64_t{srcNdStride} << 16 | uint64_t{dstNdStride} << 32);
}

template <typename T, typename U, template <typename> class Dst>
void DataCopy(const Dst<T>& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& p, ASCENDSIM_SITE) {
    using namespace ascendsim;
    const Call call{"DataCopy", site};
    const uint64_t nd = p.nz2ndEn ? read_register(call, Register::kNzToNd) : 1;
    CopyOut copy = describe_copy_out(call, at(dst), at(src), p, p.nz2ndEn ? sizeof(T) : kBlockBytes,
                                     p.nz2ndEn ? CO2Layout::ROW_MAJOR : CO2Layout::NZ, p.reluPre != 0, p.channelSplit);
    repeat_over_matrices(copy, nd & 0xFFFF, (nd >> 16 & 0xFFFF) * kChip.fixpipe_nd_stride_unit_bytes,
                         (nd >> 32) * sizeof(T));
    if (copy.quantisation.scale == Quantisation::kOneScale)
        copy.scale_bits = read_register(call, Register::kFixpipeScale);
    if (copy.quantisation.scale == Quantisation::kScalePerColumn)
        copy.scales = scale_table(read_register(call, Register::kFixpipeScales));
    copy_out(call, copy);
}

#if __NPU_ARCH__ == 3510
struct Nz2NdParams {
    uint16_t ndNum = 1;
    uint16_t srcNdStride = 0;
    uint32_t dstNdStride = 0;
};

struct Nz2DnParams {
    uint16_t dnNum = 1;
    uint16_t srcNzMatrixStride = 0;
    uint32_t dstDnMatrixStride = 0;
    uint16_t srcNzC0Stride = 0;
};

template <CO2Layout format = CO2Layout::ROW_MAJOR>
struct FixpipeParamsArch3510 : ascendsim::CopyOutFields {
    using CopyOutFields::CopyOutFields;
    uint64_t deqScalar = 0;
    bool reluEn = false;
    uint8_t dualDstCtl = 0;
    bool subBlockId = false;
    std::conditional_t<format == CO2Layout::NZ, uint8_t,
                       std::conditional_t<format == CO2Layout::ROW_MAJOR, Nz2NdParams, Nz2DnParams>>
        params = {};
    bool isChannelSplit = false;
};
template <CO2Layout format = CO2Layout::ROW_MAJOR>
using FixpipeParamsC310 = FixpipeParamsArch3510<format>;
#endif

}  // namespace AscendC

namespace ascendsim {

// On the 950 the vendor's header hands FixpipeParamsV220's strides on unchanged, so they have that chip's units.
inline CopyOut describe_fixpipe(const Call& call, const Address& dst, const Address& src,
                                const AscendC::FixpipeParamsV220& p, AscendC::CO2Layout layout, int64_t element) {
    if (layout == AscendC::CO2Layout::COLUMN_MAJOR) reject(call, "FixpipeParamsV220 has no column-major output");
    if (p.ndNum > 1 && !kChip.has_wide_copy_fields) require_range(call, "srcNdStride", p.srcNdStride, 0, 512);
    const bool counts_elements = layout == AscendC::CO2Layout::ROW_MAJOR || kChip.fixpipe_nz_stride_counts_elements;
    CopyOut copy = describe_copy_out(call, dst, src, p, counts_elements ? element : kBlockBytes, layout, p.reluEn,
                                     p.isChannelSplit);
    copy.scale_bits = p.deqScalar;
    repeat_over_matrices(copy, p.ndNum, int64_t{p.srcNdStride} * kChip.fixpipe_nd_stride_unit_bytes,
                         p.dstNdStride * element);
    return copy;
}

#if __NPU_ARCH__ == 3510
template <AscendC::CO2Layout kLayout>
CopyOut describe_fixpipe(const Call& call, const Address& dst, const Address& src,
                         const AscendC::FixpipeParamsArch3510<kLayout>& p, AscendC::CO2Layout layout, int64_t element) {
    if (layout != kLayout) reject(call, "the parameters are for another layout than the config");
    CopyOut copy = describe_copy_out(call, dst, src, p, element, layout, p.reluEn, p.isChannelSplit);
    copy.scale_bits = p.deqScalar;
    if (copy.dst.memory == Memory::kUb) {
        require_range(call, "dualDstCtl", p.dualDstCtl, 0, 2);
        if (p.dualDstCtl != 0 && (p.reluEn || p.quantPre != NoQuant))
            reject(call, "dualDstCtl allows no ReLU and no quantPre");
        if (p.dualDstCtl != 0 && (p.dualDstCtl == 1 ? p.mSize % 2 : p.nSize % 32) != 0)
            reject(call, "dualDstCtl cannot halve this size");
        copy.ub_target = static_cast<UbTarget>(p.dualDstCtl == 0 ? int{p.subBlockId} : p.dualDstCtl + 1);
    }
    if constexpr (kLayout == AscendC::CO2Layout::ROW_MAJOR) {
        repeat_over_matrices(copy, p.params.ndNum, p.params.srcNdStride * int64_t{64}, p.params.dstNdStride * element);
    } else if constexpr (kLayout == AscendC::CO2Layout::COLUMN_MAJOR) {
        if (p.params.srcNzC0Stride != 1 && p.mSize > 1) not_implemented(call, "a srcNzC0Stride other than 1");
        repeat_over_matrices(copy, p.params.dnNum, p.params.srcNzMatrixStride * int64_t{64},
                             p.params.dstDnMatrixStride * element);
    }
    return copy;
}
#endif

}  // namespace ascendsim

namespace AscendC {

template <typename T, typename U, ASCENDSIM_CONFIG(FixpipeConfig) config = CFG_ROW_MAJOR, template <typename> class Dst,
          typename Params = FixpipeParamsV220>
void Fixpipe(const Dst<T>& dst, const LocalTensor<U>& src, const Params& intriParams, ASCENDSIM_SITE) {
    using namespace ascendsim;
    const Call call{"Fixpipe", site};
    run_fixpipe(call, describe_fixpipe(call, at(dst), at(src), intriParams, config.format, sizeof(T)));
}

template <typename T, typename U, ASCENDSIM_CONFIG(FixpipeConfig) config = CFG_ROW_MAJOR, template <typename> class Dst,
          typename Params>
void Fixpipe(const Dst<T>& dst, const LocalTensor<U>& src, const LocalTensor<uint64_t>& cbufWorkspace,
             const Params& intriParams, ASCENDSIM_SITE) {
    using namespace ascendsim;
    const Call call{"Fixpipe", site};
    run_fixpipe(call, describe_fixpipe(call, at(dst), at(src), intriParams, config.format, sizeof(T)),
                at(cbufWorkspace));
}

}  // namespace AscendC
