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

template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& srcOffset,
            const uint32_t srcBaseAddr, const uint32_t count, ASCENDSIM_SITE) {
    using namespace ascendsim;
    gather({"Gather", site}, at(dst), at(src, srcBaseAddr), at(srcOffset), count);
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
