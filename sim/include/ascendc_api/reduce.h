// Sums, maxima and minima of each pair, block or repeat, or of all lanes, under their present names and their earlier
// ones.
#pragma once

#include "vector.h"

namespace AscendC {

enum class ReduceType { SUM, MAX, MIN };
enum class ReduceOrder : uint8_t { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };

}  // namespace AscendC

namespace ascendsim {

template <AscendC::ReduceType kType, Reduction::Span kSpan, typename T, typename U>
void reduce_tensor(const Call& call, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<U>& src,
                   const Lanes& lanes, int64_t dst_stride, int64_t block_stride, int64_t repeat_stride,
                   AscendC::ReduceOrder order = AscendC::ReduceOrder::ORDER_ONLY_VALUE, const Address& scratch = {}) {
    static_cast<void>(kUsesVector<T>);
    constexpr VectorOp kOps[] = {VectorOp::kAdd, VectorOp::kMax, VectorOp::kMin};
    require_range(call, "dstRepStride", dst_stride, 0, 65535);
    require_range(call, "srcBlkStride", block_stride, 0, 65535);
    require_range(call, "srcRepStride", repeat_stride, 0, 65535);
    const auto form = kType == AscendC::ReduceType::SUM ? ResultForm::kValue : static_cast<ResultForm>(order);
    reduce(call, {kOps[static_cast<int>(kType)],
                  kSpan,
                  form,
                  lanes,
                  at(dst),
                  dst_stride,
                  {at(src), block_stride, repeat_stride},
                  scratch});
}

template <AscendC::ReduceType kType, typename T>
void reduce_all(const Call& call, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src,
                const Address& scratch, const Lanes& lanes, int64_t repeat_stride, bool with_index) {
    using AscendC::ReduceOrder;
    reduce_tensor<kType, Reduction::kAll>(call, dst, src, lanes, 1, 1, repeat_stride,
                                          with_index ? ReduceOrder::ORDER_VALUE_INDEX : ReduceOrder::ORDER_ONLY_VALUE,
                                          scratch);
    const bool sums_a_count = kType == AscendC::ReduceType::SUM && lanes.kind == Lanes::Kind::kCount;
    if (with_index || (sums_a_count && kChip.count_sum_ends_in_scalar)) drain(call, Pipe::kVector);
}

}  // namespace ascendsim

namespace AscendC {

template <ReduceType reduceType, typename T, typename U, bool isSetMask = true>
void ReduceRepeat(const LocalTensor<T>& dst, const LocalTensor<U>& src, ascendsim::Mask mask, const int32_t repeatTime,
                  const int32_t dstRepStride, const int32_t srcBlkStride, const int32_t srcRepStride,
                  ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, ASCENDSIM_SITE) {
    ascendsim::reduce_tensor<reduceType, ascendsim::Reduction::kRepeat>({"ReduceRepeat", site}, dst, src,
                                                                        mask.over(repeatTime, isSetMask), dstRepStride,
                                                                        srcBlkStride, srcRepStride, order);
}

template <ReduceType reduceType, typename T, typename U, bool isSetMask = true>
void ReduceDataBlock(const LocalTensor<T>& dst, const LocalTensor<U>& src, ascendsim::Mask mask,
                     const int32_t repeatTime, const int32_t dstRepStride, const int32_t srcBlkStride,
                     const int32_t srcRepStride, ASCENDSIM_SITE) {
    ascendsim::reduce_tensor<reduceType, ascendsim::Reduction::kBlock>({"ReduceDataBlock", site}, dst, src,
                                                                       mask.over(repeatTime, isSetMask), dstRepStride,
                                                                       srcBlkStride, srcRepStride);
}

template <typename T, bool isSetMask = true>
void WholeReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, ascendsim::Mask mask,
                    const int32_t repeatTime, const int32_t dstRepStride, const int32_t srcBlkStride,
                    const int32_t srcRepStride, ASCENDSIM_SITE) {
    ascendsim::reduce_tensor<ReduceType::SUM, ascendsim::Reduction::kRepeat>(
        {"WholeReduceSum", site}, dst, src, mask.over(repeatTime, isSetMask), dstRepStride, srcBlkStride, srcRepStride);
}

#define ASCENDSIM_WHOLE_REDUCE(Name, type)                                                                          \
    template <typename T, bool isSetMask = true>                                                                    \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, ascendsim::Mask mask, const int32_t repeatTime, \
              const int32_t dstRepStride, const int32_t srcBlkStride, const int32_t srcRepStride,                   \
              ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, ASCENDSIM_SITE) {                                 \
        ascendsim::reduce_tensor<ReduceType::type, ascendsim::Reduction::kRepeat>(                                  \
            {#Name, site}, dst, src, mask.over(repeatTime, isSetMask), dstRepStride, srcBlkStride, srcRepStride,    \
            order);                                                                                                 \
    }
ASCENDSIM_WHOLE_REDUCE(WholeReduceMax, MAX)
ASCENDSIM_WHOLE_REDUCE(WholeReduceMin, MIN)
#undef ASCENDSIM_WHOLE_REDUCE

// Unlike all the others, these take repeatTime before the mask.
#define ASCENDSIM_BLOCK_REDUCE(Name, type)                                                                          \
    template <typename T, bool isSetMask = true>                                                                    \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const int32_t repeatTime, ascendsim::Mask mask, \
              const int32_t dstRepStride, const int32_t srcBlkStride, const int32_t srcRepStride, ASCENDSIM_SITE) { \
        ascendsim::reduce_tensor<ReduceType::type, ascendsim::Reduction::kBlock>(                                   \
            {#Name, site}, dst, src, mask.over(repeatTime, isSetMask), dstRepStride, srcBlkStride, srcRepStride);   \
    }
ASCENDSIM_BLOCK_REDUCE(BlockReduceSum, SUM)
ASCENDSIM_BLOCK_REDUCE(BlockReduceMax, MAX)
ASCENDSIM_BLOCK_REDUCE(BlockReduceMin, MIN)
#undef ASCENDSIM_BLOCK_REDUCE

template <ReduceType reduceType, typename T, typename U, bool isSetMask = true>
void ReducePairElem(const LocalTensor<T>& dst, const LocalTensor<U>& src, ascendsim::Mask mask,
                    const int32_t repeatTime, const int32_t dstRepStride, const int32_t srcBlkStride,
                    const int32_t srcRepStride, ASCENDSIM_SITE) {
    static_assert(reduceType == ReduceType::SUM, "Pairs can only be added");
    ascendsim::reduce_tensor<reduceType, ascendsim::Reduction::kPair>(
        {"ReducePairElem", site}, dst, src, mask.over(repeatTime, isSetMask), dstRepStride, srcBlkStride, srcRepStride);
}

template <typename T, bool isSetMask = true>
void PairReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const int32_t repeatTime, ascendsim::Mask mask,
                   const int32_t dstRepStride, const int32_t srcBlkStride, const int32_t srcRepStride, ASCENDSIM_SITE) {
    ReducePairElem<ReduceType::SUM, T, T, isSetMask>(dst, src, mask, repeatTime, dstRepStride, srcBlkStride,
                                                     srcRepStride, site);
}

template <typename T, bool isSetMask = true>
void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const int32_t repeatTime, const int32_t mask,
                     [[maybe_unused]] const int32_t dstBlkStride, const int32_t srcBlkStride,
                     const int32_t dstRepStride, const int32_t srcRepStride, ASCENDSIM_SITE) {
    WholeReduceSum<T, isSetMask>(dst, src, mask, repeatTime, dstRepStride, srcBlkStride, srcRepStride, site);
}

// The vendor takes several instructions. Here one spans all repeats.
#define ASCENDSIM_REDUCE_ALL(Name, type)                                                                              \
    template <typename T>                                                                                             \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& sharedTmpBuffer,            \
              ascendsim::Mask mask, const int32_t repeatTime, const int32_t srcRepStride, bool calIndex = false,      \
              ASCENDSIM_SITE) {                                                                                       \
        ascendsim::reduce_all<ReduceType::type>({#Name, site}, dst, src, ascendsim::at(sharedTmpBuffer),              \
                                                mask.over(repeatTime), srcRepStride, calIndex);                       \
    }                                                                                                                 \
    template <typename T, bool isSetMask = true>                                                                      \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& sharedTmpBuffer,            \
              const int32_t count, bool calIndex = false, ASCENDSIM_SITE) {                                           \
        ascendsim::reduce_all<ReduceType::type>({#Name, site}, dst, src, ascendsim::at(sharedTmpBuffer),              \
                                                ascendsim::first(count, isSetMask), DEFAULT_REPEAT_STRIDE, calIndex); \
    }
ASCENDSIM_REDUCE_ALL(ReduceSum, SUM)
ASCENDSIM_REDUCE_ALL(ReduceMax, MAX)
ASCENDSIM_REDUCE_ALL(ReduceMin, MIN)
#undef ASCENDSIM_REDUCE_ALL

template <typename T>
void GetReduceRepeatMaxMinSpr(T& maxMinValue, T& maxMinIndex, ASCENDSIM_SITE) {
    const ascendsim::Call call{"GetReduceRepeatMaxMinSpr", site};
    ascendsim::drain(call, ascendsim::Pipe::kVector);
    const uint64_t both = read_register(call, ascendsim::Register::kReduced);
    const uint64_t index = both >> 32;
    std::memcpy(static_cast<void*>(&maxMinValue), &both, sizeof(T));
    std::memcpy(static_cast<void*>(&maxMinIndex), &index, sizeof(T));
}
template <typename T>
void GetReduceMaxMinCount(T& maxMinValue, T& maxMinIndex, ASCENDSIM_SITE) {
    GetReduceRepeatMaxMinSpr(maxMinValue, maxMinIndex, site);
}
template <typename T>
T GetReduceRepeatSumSpr(ASCENDSIM_SITE) {
    T sum;
    T unused;
    GetReduceRepeatMaxMinSpr(sum, unused, site);
    return sum;
}
template <typename T>
T GetAccVal(ASCENDSIM_SITE) {
    return GetReduceRepeatSumSpr<T>(site);
}

}  // namespace AscendC
