// What the passes of a call with estimated scores agree on: the error bound, and what lies in the workspace.
#pragma once

#include "../common/indexer/arguments.h"
#include "lightning_indexer_tiling.h"

namespace aa::lightning_indexer {

// An estimate is off by at most kRelativeError x (the sum with the weights' magnitudes + kLeastSum), in the units of
// the scaled weights.
constexpr int32_t kTopWeightExponent = 13;
// Rounding to fp16 moves a product by 2^-11, and an fp32 weight as much again. The extra 1/32 covers both fp32 sums.
template <typename Weight>
constexpr float kRelativeError = (AscendC::IsSameType<Weight, float>::value ? 0x1p-10F : 0x1p-11F) * (1 + 0x1p-5F);
// A subnormal weight or product is off by up to 2^-25, which is 2^-11 of fp16's least normal number. So that is added
// to each magnitude, and to each product.
constexpr float kLeastMagnitude = 0x1p-14F;
constexpr float kWeightLimit = 0x1p16F;  // No finite fp16 number reaches it.
constexpr float kLeastSum = kLeastMagnitude * kMaxHeadsPerGroup * kWeightLimit;

// A candidate's position leaves room for that sum's exponent and two bits of its mantissa.
constexpr uint32_t kPositionBits = 22;
constexpr uint32_t kDroppedBits = kPositionBits - 1;
static_assert(kMaxKeysPerRequest <= 1 << kPositionBits);

// What is left to do for a row. Of its `doubtful` keys, the best `wanted` are picks.
struct Verdict {
    static constexpr int32_t kSettled = 0;
    static constexpr int32_t kTooManyDoubts = -1;
    static constexpr int32_t kCountBits = 16;

    int32_t word;

    __aicore__ inline static Verdict of(int32_t doubtful, int32_t wanted) { return {wanted << kCountBits | doubtful}; }
    __aicore__ inline int32_t doubtful() const { return word & ((1 << kCountBits) - 1); }
    __aicore__ inline int32_t wanted() const { return word >> kCountBits; }
};

// A row with doubts has more contenders than picks. They wait in its row of the output, and the rest in the workspace.
struct Estimates {
    const Arguments& arguments;  // With the tiling of the first pass.
    const EstimatePlan& plan;

    __aicore__ inline GlobalTensor<half> weights(int64_t group) const {
        return global_tensor<half>(arguments.workspace + plan.weights)[group * kWeightLines * kMaxHeadsPerGroup];
    }
    // For a scalar unit that will load what other cores store in the workspace.
    __aicore__ inline void forget_cached_lines() const {
        AscendC::DataCacheCleanAndInvalid<int32_t, AscendC::CacheLine::ENTIRE_DATA_CACHE,
                                          AscendC::DcciDst::CACHELINE_OUT>(verdict(0));
    }
    // The rows that a worker is dealt share cache lines.
    __aicore__ inline GlobalTensor<int32_t> verdict(int64_t group) const {
        const int64_t workers = AscendC::GetBlockNum() * kVectorsPerCube;
        return global_tensor<int32_t>(arguments.workspace +
                                      plan.verdicts)[group % workers * plan.groups_each + group / workers];
    }
    __aicore__ inline GlobalTensor<int32_t> doubtful_keys(int64_t group) const {
        return global_tensor<int32_t>(arguments.workspace + plan.doubts)[group * kDoubtWords];
    }
    // Of those keys, among the contenders.
    __aicore__ inline GlobalTensor<int32_t> doubtful_places(int64_t group) const {
        return doubtful_keys(group)[kMostDoubts];
    }
    __aicore__ inline GlobalTensor<int32_t> picks(int64_t group) const {
        return global_tensor<int32_t>(arguments.indices)[group * arguments.tiling.sparse_count];
    }
    // The contenders from this one on. It starts a block in UB.
    __aicore__ inline int32_t first_spilled() const {
        return arguments.tiling.sparse_count / kFloatsPerBlock * kFloatsPerBlock;
    }
    __aicore__ inline GlobalTensor<int32_t> spilled(int64_t group) const {
        return doubtful_keys(group)[2 * kMostDoubts];
    }
};

// What any vector core has stored so far comes before what any core loads from now on.
struct StoresSignal {
    static constexpr uint8_t kMode = 2;

    __aicore__ inline static void send() {
        meet_vector_cores();
        AscendC::CrossCoreSetFlag<kMode, PIPE_MTE3>(CubeToVectorRing::kFlags);
    }
    __aicore__ inline static void await() {
        // The 910B's whole core waits here.
        AscendC::CrossCoreWaitFlag<kMode, PIPE_MTE2>(CubeToVectorRing::kFlags);
    }
};

}  // namespace aa::lightning_indexer
