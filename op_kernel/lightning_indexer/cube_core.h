// The 910B's cube core: relu(query . key) for every head, handed to the vector cores through global memory.
#pragma once

#include "../common/cube_unit.h"
#include "../common/indexer/arguments.h"
#include "lightning_indexer_tiling.h"

namespace aa::lightning_indexer {

template <typename T>
class CubeCore {
public:
    __aicore__ inline explicit CubeCore(const Arguments& arguments)
        : arguments_(arguments),
          tiling_(arguments.tiling),
          tile_side_(tiling_.head_dim <= kMaxSide ? kMaxSide : kMaxSide / 2) {}

    // `source` loads the keys.
    template <typename Schedule, typename Keys>
    __aicore__ inline void run(Schedule& rounds, const Keys& source) {
        CubeToVectorRing ring(tiling_.ring_depth);
        for (; rounds.active(); rounds.advance()) {
            const int32_t slot = ring.begin_fill();
            for (int32_t vector = 0; vector < kVectorsPerCube; ++vector) {
                const Lane& lane = rounds.lanes[vector];
                if (lane.active()) multiply_step(lane, vector, source, arguments_.ring_slot(lane.worker, slot));
            }
            ring.end_fill();
        }
        ring.drain();
        queries_[0].drain();
        queries_[1].drain();
        cube_.finish();
    }

private:
    using Cube = CubeUnit<>;

    // One Mmad is at most this many query heads by this many keys; wider heads halve it.
    static constexpr int32_t kMaxSide = 128;
    static constexpr int32_t kTilesAhead = 4;  // As many as the cube unit has buffers for.

    template <typename Keys>
    __aicore__ inline void multiply_step(const Lane& lane, int32_t vector, const Keys& source,
                                         const GlobalTensor<float>& target) {
        const int32_t heads = lane.block().rows * tiling_.heads_per_group;
        const NzTile<T> queries = Cube::held_tile<T>(vector, heads, tiling_.head_dim);
        // Loading ahead keeps HBM busy while the core first fetches the code that multiplies.
        const int32_t tiles = ceil_div(lane.key_count(), tile_side_);
        for (int32_t tile = 0, loaded = 0; tile < tiles; ++tile) {
            for (; loaded < smaller(tile + kTilesAhead, tiles); ++loaded) {
                const int32_t count = smaller(tile_side_, lane.key_count() - loaded * tile_side_);
                source.load_keys(cube_.begin_stream<T>(round_up(count, kFractalSide), tiling_.head_dim), lane.block(),
                                 lane.first_key() + loaded * tile_side_, count);
                cube_.end_stream();
                if (loaded == 0 && lane.starts_piece()) {
                    queries_[vector].begin_fill();
                    arguments_.load_queries(queries, lane.block(), tiling_.heads_per_group);
                    queries_[vector].end_fill();
                    queries_[vector].begin_use();
                }
            }
            const int32_t first = tile * tile_side_;
            const int32_t width = round_up(smaller(tile_side_, lane.key_count() - first), kFractalSide);
            const NzTile<T> keys = Cube::stream_tile<T>(tiles_++, width, tiling_.head_dim);
            cube_.use_as_right(keys);
            for (int32_t head = 0; head < heads; head += tile_side_) {
                const int32_t rows = smaller(tile_side_, heads - head);
                cube_.multiply(queries, head, rows, keys.rows, false);
                cube_.store(target[head * kKeyTile + first], rows, keys.rows, kKeyTile, true);
            }
            cube_.end_right();
        }
        if (lane.ends_piece()) {
            queries_[vector].end_use();
        }
    }

    const Arguments& arguments_;
    const Tiling& tiling_;
    int32_t tile_side_;
    int64_t tiles_ = 0;  // That have been multiplied.
    Cube cube_;
    IntoL1<1> queries_[kVectorsPerCube] = {IntoL1<1>(Cube::kHeldEventId), IntoL1<1>(Cube::kHeldEventId + 1)};
};

}  // namespace aa::lightning_indexer
