// Calls that the vendor builds from several instructions. Each has the synchronisation that the vendor's has inside,
// and none before or after.
#pragma once

#include "data_copy.h"
#include "queues.h"
#include "rearrange.h"

namespace ascendsim {

template <AscendC::HardEvent kEvent>
void order_pipes(Site site) {
    const AscendC::TEventID id = GetTPipePtr(site)->FetchEventID(kEvent, site);
    AscendC::SetFlag<kEvent>(id, site);
    AscendC::WaitFlag<kEvent>(id, site);
}

}  // namespace ascendsim

namespace AscendC {

template <typename T, bool isFullSort>
void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& concat, const LocalTensor<uint32_t>& index,
          LocalTensor<T>& tmp, const int32_t repeatTime, ASCENDSIM_SITE) {
    constexpr uint32_t kPerPair = 8 / sizeof(T);
    const uint32_t count = repeatTime * 32;
    Sort32(dst, concat, index, repeatTime, site);
    if (!isFullSort) return;
    bool in_dst = true;
    for (uint32_t run = 32; run < count; run *= 4, in_dst = !in_dst) {
        const LocalTensor<T>& from = in_dst ? dst : tmp;
        const LocalTensor<T>& to = in_dst ? tmp : dst;
        const auto merge = [&](uint32_t first, uint32_t pairs, uint16_t repeats) {
            const uint32_t lists = DivCeil(pairs, run);
            if (lists == 1) return DataCopy(to[first * kPerPair], from[first * kPerPair], pairs * kPerPair, site);
            uint16_t lengths[4] = {};
            for (uint32_t i = 0; i < lists; ++i) lengths[i] = i + 1 < lists ? run : pairs - i * run;
            const auto list = [&](uint32_t i) { return from[(first + i * run) * kPerPair]; };
            MrgSort<T>(to[first * kPerPair], {list(0), list(1), list(2), list(3)},
                       {lengths, false, static_cast<uint16_t>((1 << lists) - 1), repeats}, site);
        };
        PipeBarrier<PIPE_V>(site);
        const uint32_t whole = count / (4 * run);
        if (whole > 0) merge(0, 4 * run, whole);
        if (whole * 4 * run < count) merge(whole * 4 * run, count - whole * 4 * run, 1);
    }
    if (in_dst) return;
    PipeBarrier<PIPE_V>(site);
    DataCopy(dst, tmp, count * kPerPair, site);
}

template <typename T>
void Extract(const LocalTensor<T>& dstValue, const LocalTensor<uint32_t>& dstIndex, const LocalTensor<T>& sorted,
             const int32_t repeatTime, ASCENDSIM_SITE) {
    ascendsim::require_range({"Extract", site}, "repeatTime", repeatTime, 0, 255);
    const GatherMaskParams params(1, repeatTime, DEFAULT_REPEAT_STRIDE, 0);
    uint64_t kept = 0;
    GatherMask(dstValue, sorted, sizeof(T) == 2 ? 3 : 1, false, 0, params, kept, site);
    PipeBarrier<PIPE_V>(site);
    GatherMask(dstIndex, sorted.template ReinterpretCast<uint32_t>(), 2, false, 0, params, kept, site);
}

template <typename T>
void ArithProgression(const LocalTensor<T>& dstLocal, const T firstValue, const T diffValue, const int32_t count,
                      ASCENDSIM_SITE) {
    constexpr int32_t kPerBlock = ONE_BLK_SIZE / sizeof(T);
    if (ascendsim::on_cube()) return;
    if (count <= kPerBlock) ascendsim::order_pipes<HardEvent::V_S>(site);
    for (int32_t i = 0; i < count && i < kPerBlock; ++i) dstLocal.SetValue(i, firstValue + diffValue * i, site);
    ascendsim::order_pipes<HardEvent::S_V>(site);
    for (int32_t done = kPerBlock; done < count;) {
        const int32_t step = done < kPerBlock * DEFAULT_BLK_NUM ? kPerBlock : kPerBlock * DEFAULT_BLK_NUM;
        Adds(dstLocal[done], dstLocal[done - step], static_cast<T>(diffValue * step),
             count - done < step ? count - done : step, site);
        PipeBarrier<PIPE_V>(site);
        done += step;
    }
}

// Gives the part of a memory that no TPipe buffer has taken.
template <typename T, TPosition pos>
bool PopStackBuffer(LocalTensor<T>& popLocal, ASCENDSIM_SITE) {
    const uint32_t begin = ascendsim::Pipes::end_of_buffers(*GetTPipePtr(site), ascendsim::memory_of(pos));
    const int64_t bytes = ascendsim::memory_bytes(ascendsim::memory_of(pos)) - begin;
    if (bytes > 0) popLocal = LocalTensor<T>(pos, begin, bytes / sizeof(T), site);
    return bytes > 0;
}

template <typename T>
void InitGlobalMemory(GlobalTensor<T>& gmWorkspaceAddr, const uint64_t size, const T value, ASCENDSIM_SITE) {
    if (ascendsim::on_cube()) return;
    LocalTensor<T> values;
    if (!PopStackBuffer<T, TPosition::LCM>(values, site))
        ascendsim::reject({"InitGlobalMemory", site}, "UB has no space left");
    constexpr uint32_t kMost = MAX_REPEAT_TIMES * ONE_REPEAT_BYTE_SIZE / sizeof(T);
    const uint32_t piece = values.GetSize() < kMost ? values.GetSize() : kMost;
    Duplicate(values, value, piece, site);
    ascendsim::order_pipes<HardEvent::V_MTE3>(site);
    for (uint64_t done = 0; done < size; done += piece) {
        const auto bytes = static_cast<uint32_t>((size - done < piece ? size - done : piece) * sizeof(T));
        DataCopyPad(gmWorkspaceAddr[done], values, DataCopyExtParams(1, bytes, 0, 0, 0), site);
    }
    PipeBarrier<PIPE_MTE3>(site);
}

template <typename T>
void InitOutput(GlobalTensor<T> gmWorkspaceAddr, uint32_t size, T value = 0, ASCENDSIM_SITE) {
    const ascendsim::Composite whole({"InitOutput", site}, ascendsim::Composite::kHighLevel);
    InitGlobalMemory(gmWorkspaceAddr, size, value, site);
}

template <typename T>
void Fill(GlobalTensor<T>& gmWorkspaceAddr, const uint64_t size, const T value, ASCENDSIM_SITE) {
    InitGlobalMemory(gmWorkspaceAddr, size, value, site);
}

template <typename T>
void Arange(const LocalTensor<T>& dst, const T firstValue, const T diffValue, const int32_t count, ASCENDSIM_SITE) {
    ArithProgression(dst, firstValue, diffValue, count, site);
}

// On these chips the scores need no other form for sorting.
template <typename T>
void Concat(LocalTensor<T>& concat, const LocalTensor<T>& src, const LocalTensor<T>&, const int32_t) {
    concat = src;
}

template <typename T>
constexpr uint32_t GetSortLen(const uint32_t elemCount) {
    return elemCount * 8 / sizeof(T);
}
template <typename T>
constexpr uint32_t GetSortOffset(const uint32_t elemOffset) {
    return GetSortLen<T>(elemOffset);
}

template <typename T, bool isExhaustedSuspension = false>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& sortList, const uint16_t elementCountList[4],
             uint32_t sortedNum[4], uint16_t validBit, const int32_t repeatTime, ASCENDSIM_SITE) {
    MrgSort(dst, sortList, {elementCountList, isExhaustedSuspension, validBit, static_cast<uint16_t>(repeatTime)},
            site);
    if (!isExhaustedSuspension) return;
    const uint16_t* counts = ascendsim::merged_counts({"MrgSort", site});
    for (int list = 0; list < MRG_SORT_ELEMENT_LEN; ++list) sortedNum[list] = counts[list];
}

}  // namespace AscendC
