// Sums, maxima and minima of each repeat or each block, under their present names and their earlier ones.
#pragma once

#include "vector.h"

namespace AscendC {

enum class ReduceType { SUM, MAX, MIN };
enum class ReduceOrder : uint8_t { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };

}  // namespace AscendC

namespace ascendsim {

template <AscendC::ReduceType kType, bool kPerBlock, typename T, typename U>
void reduce_tensor(const Call& call, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<U>& src,
                   const Lanes& lanes, int64_t dst_stride, int64_t block_stride, int64_t repeat_stride,
                   AscendC::ReduceOrder order = AscendC::ReduceOrder::ORDER_ONLY_VALUE) {
    static_cast<void>(kUsesVector<T>);
    constexpr VectorOp kOps[] = {VectorOp::kAdd, VectorOp::kMax, VectorOp::kMin};
    require_range(call, "dstRepStride", dst_stride, 0, 65535);
    require_range(call, "srcBlkStride", block_stride, 0, 65535);
    require_range(call, "srcRepStride", repeat_stride, 0, 65535);
    const auto form = kType == AscendC::ReduceType::SUM ? ResultForm::kValue : static_cast<ResultForm>(order);
    reduce(call, {kOps[static_cast<int>(kType)],
                  kPerBlock,
                  form,
                  lanes,
                  at(dst),
                  dst_stride,
                  {at(src), block_stride, repeat_stride}});
}

}  // namespace ascendsim

namespace AscendC {

template <ReduceType reduceType, typename T, typename U, bool isSetMask = true>
void ReduceRepeat(const LocalTensor<T>& dst, const LocalTensor<U>& src, ascendsim::Mask mask, const int32_t repeatTime,
                  const int32_t dstRepStride, const int32_t srcBlkStride, const int32_t srcRepStride,
                  ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, ASCENDSIM_SITE) {
    ascendsim::reduce_tensor<reduceType, false>({"ReduceRepeat", site}, dst, src, mask.over(repeatTime, isSetMask),
                                                dstRepStride, srcBlkStride, srcRepStride, order);
}

template <ReduceType reduceType, typename T, typename U, bool isSetMask = true>
void ReduceDataBlock(const LocalTensor<T>& dst, const LocalTensor<U>& src, ascendsim::Mask mask,
                     const int32_t repeatTime, const int32_t dstRepStride, const int32_t srcBlkStride,
                     const int32_t srcRepStride, ASCENDSIM_SITE) {
    ascendsim::reduce_tensor<reduceType, true>({"ReduceDataBlock", site}, dst, src, mask.over(repeatTime, isSetMask),
                                               dstRepStride, srcBlkStride, srcRepStride);
}

template <typename T, bool isSetMask = true>
void WholeReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, ascendsim::Mask mask,
                    const int32_t repeatTime, const int32_t dstRepStride, const int32_t srcBlkStride,
                    const int32_t srcRepStride, ASCENDSIM_SITE) {
    ascendsim::reduce_tensor<ReduceType::SUM, false>(
        {"WholeReduceSum", site}, dst, src, mask.over(repeatTime, isSetMask), dstRepStride, srcBlkStride, srcRepStride);
}

#define ASCENDSIM_WHOLE_REDUCE(Name, type)                                                                           \
    template <typename T, bool isSetMask = true>                                                                     \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, ascendsim::Mask mask, const int32_t repeatTime,  \
              const int32_t dstRepStride, const int32_t srcBlkStride, const int32_t srcRepStride,                    \
              ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, ASCENDSIM_SITE) {                                  \
        ascendsim::reduce_tensor<ReduceType::type, false>({#Name, site}, dst, src, mask.over(repeatTime, isSetMask), \
                                                          dstRepStride, srcBlkStride, srcRepStride, order);          \
    }
ASCENDSIM_WHOLE_REDUCE(WholeReduceMax, MAX)
ASCENDSIM_WHOLE_REDUCE(WholeReduceMin, MIN)
#undef ASCENDSIM_WHOLE_REDUCE

// Unlike all the others, these take repeatTime before the mask.
#define ASCENDSIM_BLOCK_REDUCE(Name, type)                                                                          \
    template <typename T, bool isSetMask = true>                                                                    \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const int32_t repeatTime, ascendsim::Mask mask, \
              const int32_t dstRepStride, const int32_t srcBlkStride, const int32_t srcRepStride, ASCENDSIM_SITE) { \
        ascendsim::reduce_tensor<ReduceType::type, true>({#Name, site}, dst, src, mask.over(repeatTime, isSetMask), \
                                                         dstRepStride, srcBlkStride, srcRepStride);                 \
    }
ASCENDSIM_BLOCK_REDUCE(BlockReduceSum, SUM)
ASCENDSIM_BLOCK_REDUCE(BlockReduceMax, MAX)
ASCENDSIM_BLOCK_REDUCE(BlockReduceMin, MIN)
#undef ASCENDSIM_BLOCK_REDUCE

}  // namespace AscendC
