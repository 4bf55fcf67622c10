// Weights the products and sums them over the heads, in an order that depends on the number of heads alone.
#pragma once

#include "../common/pipeline.h"
#include "arguments.h"

namespace aa::indexer {

template <typename Weight>
class HeadSum {
public:
    __aicore__ inline HeadSum(const Arguments& arguments, const HeadSumMemory& memory)
        : arguments_(arguments),
          tiling_(arguments.tiling),
          memory_(memory),
          chunks_(ub_tensor<float>(memory_.chunks, kChunkBuffers * kChunkFloats)),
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
    __aicore__ inline void begin_step(const Lane& lane, const GlobalTensor<float>& products, int32_t width) {
        products_ = products;
        rows_ = lane.block().rows;
        width_ = width;
        next_row_ = 0;
        for (int32_t i = 0; i < kChunkBuffers; ++i) fetch_next_chunk();
    }

    // Leaves the row's scores at the start of `sums`, which holds a chunk. Rows go in order.
    __aicore__ inline void score_row(int32_t row, const LocalTensor<float>& sums) {
        // A repeat takes one block of keys from each of eight heads, so one instruction covers a chunk.
        constexpr uint8_t kPitchBlocks = kChunkPitch / kFloatsPerBlock;
        const AscendC::BinaryRepeatParams across_heads(kPitchBlocks, kPitchBlocks, 1, 1, 1, 0);
        const int32_t heads = tiling_.heads_per_group;
        for (int32_t head = 0; head < heads; head += kChunkHeads) {
            const LocalTensor<float> chunk = chunks_[fetches_.begin_use() * kChunkFloats];
            const LocalTensor<float> weights = weights_[(row * kMaxHeadsPerGroup + head) * kFloatsPerBlock];
            const uint64_t lanes = static_cast<uint64_t>(smaller(kChunkHeads, heads - head)) * kFloatsPerBlock;
            vector_barrier();
            if (head == 0) {
                AscendC::Mul(sums, chunk, weights, lanes, width_ / kFloatsPerBlock, across_heads);
            } else {
                AscendC::MulAddDst(sums, chunk, weights, lanes, width_ / kFloatsPerBlock, across_heads);
            }
            fetches_.end_use();
            fetch_next_chunk();
        }
        for (int32_t left = smaller(kChunkHeads, heads); left > 1; left = ceil_div(left, 2)) {
            vector_barrier();
            AscendC::Add(sums, sums, sums[ceil_div(left, 2) * kChunkPitch], (left / 2 - 1) * kChunkPitch + width_);
        }
    }

    __aicore__ inline void finish() { fetches_.drain(); }

private:
    __aicore__ inline void fetch_next_chunk() {
        if (next_row_ == rows_) return;
        const int32_t heads = tiling_.heads_per_group;
        const int32_t count = smaller(kChunkHeads, heads - next_head_);
        const AscendC::DataCopyParams params(count, width_ / kFloatsPerBlock, (kKeyTile - width_) / kFloatsPerBlock,
                                             (kChunkPitch - width_) / kFloatsPerBlock);
        const LocalTensor<float> chunk = chunks_[fetches_.begin_fill() * kChunkFloats];
        AscendC::DataCopy(chunk, products_[(next_row_ * heads + next_head_) * kKeyTile], params);
        fetches_.end_fill();
        next_head_ = (next_head_ + count) % heads;
        if (next_head_ == 0) ++next_row_;
    }

    const Arguments& arguments_;
    const Tiling& tiling_;
    const HeadSumMemory& memory_;
    LocalTensor<float> chunks_;
    LocalTensor<float> weights_;
    IntoUb<kChunkBuffers> fetches_{0};
    GlobalTensor<float> products_;
    int32_t rows_ = 0;
    int32_t width_ = 0;
    int32_t next_row_ = 0;
    int32_t next_head_ = 0;
};

}  // namespace aa::indexer
