// Weights the products and sums them over the heads, in an order that depends on the number of heads alone.
#pragma once

#include "../common/indexer/arguments.h"
#include "lightning_indexer_tiling.h"

namespace aa::lightning_indexer {

// `Chunks` brings the products to UB.
template <typename Weight, typename Chunks>
class HeadSum : public Chunks {
public:
    __aicore__ inline HeadSum(const Arguments& arguments, const HeadSumMemory& memory)
        : Chunks(arguments, memory),
          arguments_(arguments),
          tiling_(arguments.tiling),
          memory_(memory),
          weights_(ub_tensor<float>(memory_.weights, tiling_.work.block_rows * kMaxHeadsPerGroup * kFloatsPerBlock)) {}

    __aicore__ inline void begin_round() {}

    // Loads the weights, and leaves each spread over a block.
    __aicore__ inline void start_piece(const Block& block) {
        const int32_t heads = tiling_.heads_per_group;
        const int32_t count = block.rows * kMaxHeadsPerGroup;
        const LocalTensor<Weight> raw = ub_tensor<Weight>(memory_.raw_weights, count);
        const AscendC::DataCopyExtParams one_row(1, heads * sizeof(Weight), 0, 0, 0);
        order_pipes<HardEvent::V_MTE2>();
        for (int32_t row = 0; row < block.rows; ++row) {
            const GlobalTensor<Weight> source =
                global_tensor<Weight>(arguments_.weights)[arguments_.first_head(block, row)];
            AscendC::DataCopyPad(raw[row * kMaxHeadsPerGroup], source, one_row,
                                 AscendC::DataCopyPadExtParams<Weight>());
        }
        order_pipes<HardEvent::MTE2_V>();
        LocalTensor<float> floats = raw.template ReinterpretCast<float>();
        if constexpr (sizeof(Weight) != sizeof(float)) {
            floats = ub_tensor<float>(memory_.float_weights, count);
            AscendC::Cast(floats, raw, AscendC::RoundMode::CAST_NONE, count);
            vector_barrier();
        }
        AscendC::Brcb(weights_, floats, count / kFloatsPerBlock, AscendC::BrcbRepeatParams(1, 8));
    }

    // `width` is a multiple of 64.
    __aicore__ inline void begin_step(const Lane& lane, int32_t width) {
        width_ = width;
        Chunks::begin_chunks(lane.block().rows, width);
    }

    // Leaves the row's scores at the start of `sums`, which holds a chunk. Rows go in order.
    __aicore__ inline void score_row(int32_t row, const LocalTensor<float>& sums) {
        // A repeat takes one block of keys from each of eight heads, so one instruction covers a chunk.
        constexpr uint8_t kPitchBlocks = kChunkPitch / kFloatsPerBlock;
        const AscendC::BinaryRepeatParams across_heads(kPitchBlocks, kPitchBlocks, 1, 1, 1, 0);
        const int32_t heads = tiling_.heads_per_group;
        for (int32_t head = 0; head < heads; head += kChunkHeads) {
            const LocalTensor<float> chunk = Chunks::take_chunk(head);
            const LocalTensor<float> weights = weights_[(row * kMaxHeadsPerGroup + head) * kFloatsPerBlock];
            const uint64_t lanes = static_cast<uint64_t>(smaller(kChunkHeads, heads - head)) * kFloatsPerBlock;
            vector_barrier();
            if (head == 0) {
                AscendC::Mul(sums, chunk, weights, lanes, width_ / kFloatsPerBlock, across_heads);
            } else {
                AscendC::MulAddDst(sums, chunk, weights, lanes, width_ / kFloatsPerBlock, across_heads);
            }
            Chunks::release_chunk(head);
        }
        for (int32_t left = smaller(kChunkHeads, heads); left > 1; left = ceil_div(left, 2)) {
            vector_barrier();
            AscendC::Add(sums, sums, sums[ceil_div(left, 2) * kChunkPitch], (left / 2 - 1) * kChunkPitch + width_);
        }
    }

private:
    const Arguments& arguments_;
    const Tiling& tiling_;
    const HeadSumMemory& memory_;
    LocalTensor<float> weights_;
    int32_t width_ = 0;
};

}  // namespace aa::lightning_indexer
