// The cube core: relu(query . key) for every head, handed to the vector cores through global memory.
#pragma once

#include "../common/cube_tiles.h"
#include "../common/pipeline.h"
#include "schedule.h"

namespace aa::indexer {

template <typename T>
class CubeCore {
public:
    __aicore__ inline explicit CubeCore(const Arguments& arguments)
        : arguments_(arguments),
          tiling_(arguments.tiling),
          locator_(arguments.tiling.sequences, arguments.block_table),
          tile_side_(tiling_.head_dim <= kMaxSide ? kMaxSide : kMaxSide / 2) {}

    __aicore__ inline void run() {
        CubeToVectorRing ring(tiling_.ring_depth);
        for (Rounds rounds(arguments_, share_out(arguments_), AscendC::GetBlockIdx()); rounds.active();
             rounds.advance()) {
            const int32_t slot = ring.begin_fill();
            for (int32_t vector = 0; vector < kVectorsPerCube; ++vector) {
                const Lane& lane = rounds.lanes[vector];
                if (lane.active()) multiply_step(lane, vector, arguments_.ring_slot(lane.worker, slot));
            }
            ring.end_fill();
        }
        ring.drain();
        queries_[0].drain();
        queries_[1].drain();
        keys_.drain();
        left_.drain();
        right_.drain();
        products_.drain();
    }

private:
    using Position = AscendC::TPosition;

    // One Mmad is at most this many query heads by this many keys; wider heads halve it.
    static constexpr int32_t kMaxSide = 128;
    static constexpr uint32_t kOperandBytes = sizeof(T) * kMaxSide * kMaxSide;
    static constexpr uint32_t kProductBytes = sizeof(float) * kMaxSide * kMaxSide;
    static constexpr int32_t kKeyBuffers = 4;
    static constexpr int32_t kL0Buffers = 2;

    static constexpr uint32_t kQueriesInL1 = 0;
    static constexpr uint32_t kKeysInL1 = kQueriesInL1 + kVectorsPerCube * kQueryBlockBytes;
    static_assert(kKeysInL1 + kKeyBuffers * kOperandBytes <= Chip::kL1Bytes);
    static_assert(kL0Buffers * kOperandBytes <= Chip::kL0aBytes);
    static_assert(kL0Buffers * kOperandBytes <= Chip::kL0bBytes);
    static_assert(kL0Buffers * kProductBytes <= Chip::kL0cBytes);

    template <typename Element>
    __aicore__ inline static LocalTensor<Element> buffer(Position position, uint32_t first, uint32_t bytes,
                                                         int32_t slot) {
        return LocalTensor<Element>(position, first + slot * bytes, bytes / sizeof(Element));
    }

    __aicore__ inline void multiply_step(const Lane& lane, int32_t vector, const GlobalTensor<float>& target) {
        const int32_t heads = lane.block().rows * tiling_.heads_per_group;
        const NzTile<T> queries{buffer<T>(Position::A1, kQueriesInL1, kQueryBlockBytes, vector),
                                round_up(heads, kFractalSide), tiling_.head_dim};
        if (lane.starts_piece()) {
            queries_[vector].begin_fill();
            load_queries(queries, lane.block());
            queries_[vector].end_fill();
            queries_[vector].begin_use();
        }
        for (int32_t first = 0; first < lane.key_count(); first += tile_side_) {
            const int32_t count = smaller(tile_side_, lane.key_count() - first);
            const int32_t columns = round_up(count, kFractalSide);
            const NzTile<T> keys{buffer<T>(Position::B1, kKeysInL1, kOperandBytes, keys_.begin_fill()), columns,
                                 tiling_.head_dim};
            load_keys(keys, lane.block(), lane.first_key() + first, count);
            keys_.end_fill();

            keys_.begin_use();
            const LocalTensor<T> right = buffer<T>(Position::B2, 0, kOperandBytes, right_.begin_fill());
            keys.to_l0b_transposed(right);
            keys_.end_use();
            right_.end_fill();

            right_.begin_use();
            for (int32_t head = 0; head < heads; head += tile_side_) {
                multiply_heads(queries, head, smaller(tile_side_, heads - head), right, columns,
                               target[head * kKeyTile + first]);
            }
            right_.end_use();
        }
        if (lane.ends_piece()) queries_[vector].end_use();
    }

    __aicore__ inline void multiply_heads(const NzTile<T>& queries, int32_t first, int32_t count,
                                          const LocalTensor<T>& right, int32_t columns,
                                          const GlobalTensor<float>& target) {
        const int32_t rows = round_up(count, kFractalSide);
        const LocalTensor<T> left = buffer<T>(Position::A2, 0, kOperandBytes, left_.begin_fill());
        queries.to_l0a(left, first, rows);
        left_.end_fill();

        left_.begin_use();
        const LocalTensor<float> product = buffer<float>(Position::CO1, 0, kProductBytes, products_.begin_fill());
        multiply_tiles(product, left, right, rows, columns, tiling_.head_dim);
        left_.end_use();
        products_.end_fill();

        products_.begin_use();
        store_relu(target, product, count, columns, kKeyTile);
        products_.end_use();
    }

    __aicore__ inline void load_queries(const NzTile<T>& tile, const Block& block) const {
        const int32_t heads = tiling_.heads_per_group;
        for (int32_t row = 0; row < block.rows; ++row) {
            const int64_t offset = block.group(row, tiling_.key_heads) * heads * tiling_.head_dim;
            tile.load(row * heads, global_tensor<T>(arguments_.query)[offset], heads, tiling_.head_dim);
        }
    }

    // Keys on a page that does not exist stay unloaded; the vector core hides their scores.
    __aicore__ inline void load_keys(const NzTile<T>& tile, const Block& block, int64_t first, int32_t count) const {
        const int64_t stride = tiling_.key_heads * tiling_.head_dim;
        for (int32_t done = 0; done < count;) {
            const KeyRun run = locator_.run_at(block.request, first + done, count - done);
            if (run.first_row >= 0) {
                const int64_t offset = run.first_row * stride + block.key_head * tiling_.head_dim;
                tile.load(done, global_tensor<T>(arguments_.key)[offset], run.count, stride);
            }
            done += run.count;
        }
    }

    template <int32_t kDepth>
    using IntoL1 = Pipeline<HardEvent::MTE2_MTE1, HardEvent::MTE1_MTE2, kDepth>;
    using IntoL0 = Pipeline<HardEvent::MTE1_M, HardEvent::M_MTE1, kL0Buffers>;

    const Arguments& arguments_;
    const LightningIndexerTiling& tiling_;
    KeyLocator locator_;
    int32_t tile_side_;
    IntoL1<kKeyBuffers> keys_{0};
    IntoL1<1> queries_[kVectorsPerCube] = {IntoL1<1>(kKeyBuffers), IntoL1<1>(kKeyBuffers + 1)};
    IntoL0 left_{0};
    IntoL0 right_{kL0Buffers};
    Pipeline<HardEvent::M_FIX, HardEvent::FIX_M, kL0Buffers> products_{0};
};

}  // namespace aa::indexer
