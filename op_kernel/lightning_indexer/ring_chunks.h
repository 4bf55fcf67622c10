// On the 910B, fetches a step's products from the ring, a chunk at a time and ahead of their use.
#pragma once

#include "../common/indexer/ring_reader.h"
#include "lightning_indexer_tiling.h"

namespace aa::lightning_indexer {

class RingChunks : public RingReader {
public:
    __aicore__ inline RingChunks(const Arguments& arguments, const HeadSumMemory& memory)
        : RingReader(arguments),
          heads_(arguments.tiling.heads_per_group),
          chunks_(ub_tensor<float>(memory.chunks, kChunkBuffers * kChunkFloats)) {}

    __aicore__ inline void begin_chunks(int32_t rows, int32_t width) {
        rows_ = rows;
        width_ = width;
        next_row_ = 0;
        // Between steps, sorting borrows the buffers.
        order_pipes<HardEvent::V_MTE2>();
        for (int32_t i = 0; i < kChunkBuffers; ++i) fetch_next();
    }

    __aicore__ inline LocalTensor<float> take_chunk(int32_t /*head*/) {
        return chunks_[fetches_.begin_use() * kChunkFloats];
    }
    __aicore__ inline void release_chunk(int32_t /*head*/) {
        fetches_.end_use();
        fetch_next();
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

    int32_t heads_;
    LocalTensor<float> chunks_;
    IntoUb<kChunkBuffers> fetches_{0};
    int32_t rows_ = 0;
    int32_t width_ = 0;
    int32_t next_row_ = 0;
    int32_t next_head_ = 0;
};

}  // namespace aa::lightning_indexer
