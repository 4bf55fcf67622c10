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
            multiply_round(rounds.lanes, source, slot);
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

    // `count` keys of a lane's step, from `first` on.
    struct Tile {
        const Lane& lane;
        int32_t vector;
        int32_t first;
        int32_t count;
    };

    // Loading ahead keeps HBM busy while the core first fetches the code that multiplies.
    template <typename Keys>
    __aicore__ inline void multiply_round(const Lane* lanes, const Keys& source, int32_t slot) {
        const int32_t first_tiles = tiles_of(lanes[0]);
        const int32_t tiles = first_tiles + tiles_of(lanes[1]);
        for (int32_t done = 0, loaded = 0; done < tiles;) {
            const bool loads = loaded < smaller(done + kTilesAhead, tiles);
            const int32_t index = loads ? loaded++ : done++;
            const int32_t vector = index < first_tiles ? 0 : 1;
            const int32_t first = (index - vector * first_tiles) * tile_side_;
            const Tile tile{lanes[vector], vector, first, smaller(tile_side_, lanes[vector].key_count() - first)};
            if (loads) {
                load(tile, source);
            } else {
                multiply(tile, slot);
            }
        }
    }

    __aicore__ inline int32_t tiles_of(const Lane& lane) const {
        return lane.active() ? ceil_div(lane.key_count(), tile_side_) : 0;
    }
    __aicore__ inline NzTile<T> queries_of(const Tile& tile) const {
        return Cube::held_tile<T>(tile.vector, tile.lane.block().rows * tiling_.heads_per_group, tiling_.head_dim);
    }

    template <typename Keys>
    __aicore__ inline void load(const Tile& tile, const Keys& source) {
        const Lane& lane = tile.lane;
        source.load_keys(cube_.begin_stream<T>(round_up(tile.count, kFractalSide), tiling_.head_dim), lane.block(),
                         lane.first_key() + tile.first, tile.count);
        cube_.end_stream();
        if (tile.first > 0 || !lane.starts_piece()) return;
        queries_[tile.vector].begin_fill();
        arguments_.load_queries(queries_of(tile), lane.block(), tiling_.heads_per_group);
        queries_[tile.vector].end_fill();
    }

    __aicore__ inline void multiply(const Tile& tile, int32_t slot) {
        const Lane& lane = tile.lane;
        const int32_t heads = lane.block().rows * tiling_.heads_per_group;
        const GlobalTensor<float> target = arguments_.ring_slot(lane.worker, slot)[tile.first];
        const NzTile<T> keys = Cube::stream_tile<T>(tiles_++, round_up(tile.count, kFractalSide), tiling_.head_dim);
        if (tile.first == 0 && lane.starts_piece()) {
            queries_[tile.vector].begin_use();
        }
        cube_.use_as_right(keys);
        for (int32_t head = 0; head < heads; head += tile_side_) {
            const int32_t rows = smaller(tile_side_, heads - head);
            cube_.multiply(queries_of(tile), head, rows, keys.rows, false);
            cube_.store(target[head * kKeyTile], rows, keys.rows, kKeyTile, true);
        }
        cube_.end_right();
        if (tile.first + tile.count == lane.key_count() && lane.ends_piece()) {
            queries_[tile.vector].end_use();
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
