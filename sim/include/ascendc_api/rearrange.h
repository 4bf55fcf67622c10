// Vector instructions that move and sort elements.
#pragma once

#include "vector.h"

namespace AscendC {

struct BrcbRepeatParams {
    BrcbRepeatParams() = default;
    BrcbRepeatParams(uint16_t dstBlk, uint16_t dstRep) : dstRepStride(dstRep), dstBlkStride(dstBlk) {}
    uint16_t dstRepStride = 8;
    uint16_t dstBlkStride = 1;
};

struct GatherMaskParams {
    GatherMaskParams() = default;
    GatherMaskParams(uint8_t src0Block, uint16_t repeats, uint16_t src0Repeat, uint8_t src1Repeat)
        : src0BlockStride(src0Block),
          repeatTimes(repeats),
          src0RepeatStride(src0Repeat),
          src1RepeatStride(src1Repeat) {}
    uint8_t src0BlockStride = 1;
    uint16_t repeatTimes = 0;
    uint16_t src0RepeatStride = 8;
    uint8_t src1RepeatStride = 8;
};

constexpr int32_t MRG_SORT_ELEMENT_LEN = 4;

struct MrgSort4Info {
    MrgSort4Info() = default;
    MrgSort4Info(const uint16_t lengths[MRG_SORT_ELEMENT_LEN], bool suspends, uint16_t valid, uint16_t repeats)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
          ifExhaustedSuspension(suspends),
          validBit(valid),
          repeatTimes(repeats) {}
    uint16_t elementLengths[MRG_SORT_ELEMENT_LEN] = {};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0;
    uint8_t repeatTimes = 1;
};

template <typename T>
struct MrgSortSrcList {
    MrgSortSrcList() = default;
    MrgSortSrcList(const LocalTensor<T>& a, const LocalTensor<T>& b, const LocalTensor<T>& c, const LocalTensor<T>& d)
        : src1(a), src2(b), src3(c), src4(d) {}
    LocalTensor<T> src1;
    LocalTensor<T> src2;
    LocalTensor<T> src3;
    LocalTensor<T> src4;
};

template <typename T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const uint8_t repeatTime,
          const BrcbRepeatParams& repeatParams, ASCENDSIM_SITE) {
    using namespace ascendsim;
    broadcast_blocks({"Brcb", site}, {at(dst), repeatParams.dstBlkStride, repeatParams.dstRepStride}, at(src0),
                     repeatTime);
}

template <typename T, typename U>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<U>& src1Pattern,
                const bool reduceMode, const uint32_t mask, const GatherMaskParams& p, uint64_t& rsvdCnt,
                ASCENDSIM_SITE) {
    using namespace ascendsim;
    static_assert(std::is_unsigned_v<U> && sizeof(U) == sizeof(T),
                  "The pattern is an unsigned type as wide as the data");
    rsvdCnt = compact({"GatherMask", site}, {at(dst),
                                             {at(src0), p.src0BlockStride, p.src0RepeatStride},
                                             {as_bits(at(src1Pattern)), 1, p.src1RepeatStride},
                                             0,
                                             reduceMode ? mask : kRepeatBytes / int64_t{sizeof(T)},
                                             p.repeatTimes,
                                             mask});
}

template <typename T>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const uint8_t src1Pattern, const bool reduceMode,
                const uint32_t mask, const GatherMaskParams& p, uint64_t& rsvdCnt, ASCENDSIM_SITE) {
    using namespace ascendsim;
    const Call call{"GatherMask", site};
    require_range(call, "src1Pattern", src1Pattern, 1, 7);
    rsvdCnt = compact(call, {at(dst),
                             {at(src0), p.src0BlockStride, p.src0RepeatStride},
                             {},
                             src1Pattern,
                             reduceMode ? mask : kRepeatBytes / int64_t{sizeof(T)},
                             p.repeatTimes,
                             mask});
}

#define ASCENDSIM_GATHER(Name, dense, table, scatters)                                                             \
    template <typename T>                                                                                          \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets,          \
              const uint32_t baseOffset, const uint32_t count, ASCENDSIM_SITE) {                                   \
        using namespace ascendsim;                                                                                 \
        gather({#Name, site}, {{at(dense)}, at(table, baseOffset), at(offsets), first(count), scatters});          \
    }                                                                                                              \
    template <typename T>                                                                                          \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets,          \
              const uint32_t baseOffset, ascendsim::Mask mask, const uint8_t repeatTime, const uint16_t repStride, \
              ASCENDSIM_SITE) {                                                                                    \
        using namespace ascendsim;                                                                                 \
        gather({#Name, site},                                                                                      \
               {{at(dense), 1, repStride}, at(table, baseOffset), at(offsets), mask.over(repeatTime), scatters});  \
    }
ASCENDSIM_GATHER(Gather, dst, src, false)
#if __NPU_ARCH__ == 3510
ASCENDSIM_GATHER(Scatter, src, dst, true)

template <typename T>
void Interleave(const LocalTensor<T>& dst0, const LocalTensor<T>& dst1, const LocalTensor<T>& src0,
                const LocalTensor<T>& src1, const int32_t count, ASCENDSIM_SITE) {
    using namespace ascendsim;
    interleave({"Interleave", site}, {at(dst0), at(dst1)}, {at(src0), at(src1)}, count, false);
}
template <typename T>
void DeInterleave(const LocalTensor<T>& dst0, const LocalTensor<T>& dst1, const LocalTensor<T>& src0,
                  const LocalTensor<T>& src1, const int32_t count, ASCENDSIM_SITE) {
    using namespace ascendsim;
    interleave({"DeInterleave", site}, {at(dst0), at(dst1)}, {at(src0), at(src1)}, count, true);
}
template <typename T>
void DeInterleave(const LocalTensor<T>& dst0, const LocalTensor<T>& dst1, const LocalTensor<T>& src,
                  const int32_t srcCount, ASCENDSIM_SITE) {
    DeInterleave(dst0, dst1, src, src[srcCount / 2], srcCount / 2, site);
}
#endif
#undef ASCENDSIM_GATHER

struct GatherRepeatParams {
    GatherRepeatParams() = default;
    GatherRepeatParams(uint8_t dstBlk, uint8_t dstRep) : dstBlkStride(dstBlk), dstRepStride(dstRep) {}
    uint8_t dstBlkStride = 1;
    uint8_t dstRepStride = 8;
};

template <typename T>
void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offset,
             const uint8_t repeatTime, const GatherRepeatParams& p, ASCENDSIM_SITE) {
    using namespace ascendsim;
    gather({"Gatherb", site}, {{at(dst), p.dstBlkStride == 0 ? 1 : p.dstBlkStride, p.dstRepStride},
                               at(src),
                               at(offset),
                               {Lanes::Kind::kAll, 0, 0, repeatTime},
                               false,
                               true});
}

constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;

struct TransDataTo5HDParams {
    TransDataTo5HDParams() = default;
    TransDataTo5HDParams(bool dstHigh, bool srcHigh, uint8_t repeats, uint16_t dstRep, uint16_t srcRep)
        : dstHighHalf(dstHigh),
          srcHighHalf(srcHigh),
          repeatTimes(repeats),
          dstRepStride(dstRep),
          srcRepStride(srcRep) {}
    bool dstHighHalf = false;
    bool srcHighHalf = false;
    uint8_t repeatTimes = 1;
    uint16_t dstRepStride = 0;
    uint16_t srcRepStride = 0;
};

template <typename T>
void TransDataTo5HD(const LocalTensor<T> (&dstList)[NCHW_CONV_ADDR_LIST_SIZE],
                    const LocalTensor<T> (&srcList)[NCHW_CONV_ADDR_LIST_SIZE], const TransDataTo5HDParams& p,
                    ASCENDSIM_SITE) {
    using namespace ascendsim;
    BlockTranspose transpose{
        {},           {}, p.repeatTimes, p.dstRepStride * kBlockBytes, p.srcRepStride * kBlockBytes, p.dstHighHalf,
        p.srcHighHalf};
    for (int i = 0; i < NCHW_CONV_ADDR_LIST_SIZE; ++i) {
        transpose.dst[i] = at(dstList[i]);
        transpose.src[i] = at(srcList[i]);
    }
    transpose_blocks({"TransDataTo5HD", site}, transpose);
}

template <typename T>
void TransDataTo5HD(const uint64_t* dstList, const uint64_t* srcList, const TransDataTo5HDParams& p, ASCENDSIM_SITE) {
    LocalTensor<T> lists[2][NCHW_CONV_ADDR_LIST_SIZE];
    for (int i = 0; i < NCHW_CONV_ADDR_LIST_SIZE; ++i) {
        lists[0][i].SetAddr({0, static_cast<uint32_t>(dstList[i]), static_cast<uint8_t>(TPosition::VECCALC)});
        lists[1][i].SetAddr({0, static_cast<uint32_t>(srcList[i]), static_cast<uint8_t>(TPosition::VECCALC)});
    }
    TransDataTo5HD(lists[0], lists[1], p, site);
}

template <typename T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, ASCENDSIM_SITE) {
    using namespace ascendsim;
    static_assert(sizeof(T) == 2, "This form turns a square of 16-bit elements");
    BlockTranspose transpose;
    for (int i = 0; i < BLOCK_CUBE; ++i) {
        transpose.dst[i] = at(dst, i * kBlockBytes);
        transpose.src[i] = at(src, i * kBlockBytes);
    }
    transpose_blocks({"Transpose", site}, transpose);
}

enum class TransposeType : uint8_t {
    TRANSPOSE_TYPE_NONE,
    TRANSPOSE_ND2ND_B16,
    TRANSPOSE_NCHW2NHWC,
    TRANSPOSE_NHWC2NCHW
};

struct TransposeParamsExt {
    uint16_t nSize = 0;
    uint16_t cSize = 0;
    uint16_t hSize = 0;
    uint16_t wSize = 0;
    TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;
};

template <typename T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,
               const TransposeParamsExt& p, ASCENDSIM_SITE) {
    using namespace ascendsim;
    const Call call{"Transpose", site};
    const Composite whole(call, Composite::kHighLevel);
    if (p.transposeType < TransposeType::TRANSPOSE_NCHW2NHWC)
        return transpose_matrix(call, at(dst), at(src), p.hSize, p.wSize);
    const uint32_t plane = p.hSize * p.wSize;
    const bool channels_first = p.transposeType == TransposeType::TRANSPOSE_NCHW2NHWC;
    for (uint32_t first = 0; first < p.nSize * p.cSize * plane; first += p.cSize * plane) {
        transpose_matrix(call, at(dst[first]), at(src[first]), channels_first ? p.cSize : plane,
                         channels_first ? plane : p.cSize);
    }
}

template <typename T>
void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<uint32_t>& src1,
            const int32_t repeatTime, ASCENDSIM_SITE) {
    using namespace ascendsim;
    sort32({"Sort32", site}, at(dst), at(src0), at(src1), repeatTime);
}

template <typename T>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const MrgSort4Info& params, ASCENDSIM_SITE) {
    using namespace ascendsim;
    const Call call{"MrgSort", site};
    if (params.validBit != 3 && params.validBit != 7 && params.validBit != 15)
        reject(call, "validBit is not 3, 7 or 15");
    const uint16_t* lengths = params.elementLengths;
    merge_sorted(call, {at(dst),
                        {at(src.src1), at(src.src2), at(src.src3), at(src.src4)},
                        {lengths[0], lengths[1], lengths[2], lengths[3]},
                        __builtin_popcount(params.validBit),
                        params.repeatTimes,
                        params.ifExhaustedSuspension});
}

inline void GetMrgSortResult(uint16_t& list1, uint16_t& list2, uint16_t& list3, uint16_t& list4, ASCENDSIM_SITE) {
    const uint16_t* counts = ascendsim::merged_counts({"GetMrgSortResult", site});
    list1 = counts[0];
    list2 = counts[1];
    list3 = counts[2];
    list4 = counts[3];
}

}  // namespace AscendC
