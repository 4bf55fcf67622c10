// The 910B's exact scores: fetches a step's products from the ring, a chunk at a time and ahead of their use, and sums
// them in an order that depends on the number of heads alone.
#pragma once

#include "../common/indexer/ring_reader.h"
#include "head_weights.h"

namespace aa::lightning_indexer {

template <typename Weight>
class RingScorer : public RingReader {
public:
    __aicore__ inline RingScorer(const Arguments& arguments, const HeadSumMemory& memory)
        : RingReader(arguments),
          arguments_(arguments),
          memory_(memory),
          heads_(arguments.tiling.heads_per_group),
          chunks_(ub_tensor<float>(memory.chunks, kChunkBuffers * kChunkFloats)),
          weights_(ub_tensor<float>(memory.weights,
                                    arguments.tiling.work.block_rows * kMaxHeadsPerGroup * kFloatsPerBlock)) {}

    __aicore__ inline void begin_round() {}

    // Leaves each weight spread over a block.
    __aicore__ inline void start_piece(const Block& block) {
        AscendC::Brcb(weights_, load_head_weights<Weight>(arguments_, memory_, block),
                      block.rows * kMaxHeadsPerGroup / kFloatsPerBlock, AscendC::BrcbRepeatParams(1, 8));
    }

    // `width` is a multiple of 64.
    __aicore__ inline void begin_step(const Lane& lane, int32_t width) {
        rows_ = lane.block().rows;
        width_ = width;
        next_row_ = 0;
        // Between steps, selection borrows the buffers.
        order_pipes<HardEvent::V_MTE2>();
        for (int32_t i = 0; i < kChunkBuffers; ++i) fetch_next();
    }

    // Leaves the row's scores at the start of `sums`, which holds a chunk. Rows go in order.
    __aicore__ inline void score_row(int32_t row, const LocalTensor<float>& sums) {
        // A repeat takes one block of keys from each of eight heads, so one instruction covers a chunk.
        constexpr uint8_t kPitchBlocks = kChunkPitch / kFloatsPerBlock;
        const AscendC::BinaryRepeatParams across_heads(kPitchBlocks, kPitchBlocks, 1, 1, 1, 0);
        for (int32_t head = 0; head < heads_; head += kChunkHeads) {
            const LocalTensor<float> chunk = chunks_[fetches_.begin_use() * kChunkFloats];
            const LocalTensor<float> weights = weights_[(row * kMaxHeadsPerGroup + head) * kFloatsPerBlock];
            const uint64_t lanes = static_cast<uint64_t>(smaller(kChunkHeads, heads_ - head)) * kFloatsPerBlock;
            vector_barrier();
            if (head == 0) {
                AscendC::Mul(sums, chunk, weights, lanes, width_ / kFloatsPerBlock, across_heads);
            } else {
                AscendC::MulAddDst(sums, chunk, weights, lanes, width_ / kFloatsPerBlock, across_heads);
            }
            fetches_.end_use();
            fetch_next();
        }
        for (int32_t left = smaller(kChunkHeads, heads_); left > 1; left = ceil_div(left, 2)) {
            vector_barrier();
            AscendC::Add(sums, sums, sums[ceil_div(left, 2) * kChunkPitch], (left / 2 - 1) * kChunkPitch + width_);
        }
    }

    __aicore__ inline void finish() {
        // The ring's flags are the cube's to collect.
        fetches_.drain();
    }

private:
    __aicore__ inline void fetch_next() {
        if (next_row_ == rows_) return;
        const int32_t count = smaller(kChunkHeads, heads_ - next_head_);
        const AscendC::DataCopyParams params(count, width_ / kFloatsPerBlock, (kKeyTile - width_) / kFloatsPerBlock,
                                             (kChunkPitch - width_) / kFloatsPerBlock);
        const LocalTensor<float> chunk = chunks_[fetches_.begin_fill() * kChunkFloats];
        AscendC::DataCopy(chunk, slot()[(next_row_ * heads_ + next_head_) * kKeyTile], params);
        fetches_.end_fill();
        next_head_ = (next_head_ + count) % heads_;
        if (next_head_ == 0) ++next_row_;
    }

    const Arguments& arguments_;
    const HeadSumMemory& memory_;
    int32_t heads_;
    LocalTensor<float> chunks_;
    LocalTensor<float> weights_;
    IntoUb<kChunkBuffers> fetches_{0};
    int32_t rows_ = 0;
    int32_t width_ = 0;
    int32_t next_row_ = 0;
    int32_t next_head_ = 0;
};

}  // namespace aa::lightning_indexer
