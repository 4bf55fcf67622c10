// The 950's cube core: query . key for every head, handed from L0C to the vector cores' UB. It serves both of them at
// once, which makes Fixpipe twice as fast as the cube. So the cube can fill L0C while they select, and they catch up.
#pragma once

#include "../common/cube_buffers.h"
#include "direct_slots.h"

namespace aa::lightning_indexer {

constexpr AscendC::FixpipeConfig kRowsToUb = {AscendC::CO2Layout::ROW_MAJOR, true};

template <typename T>
class DirectCubeCore {
public:
    __aicore__ inline DirectCubeCore(const Arguments& arguments, const HeadSumMemory& memory)
        : arguments_(arguments), tiling_(arguments.tiling), shape_(tiling_), slots_{{memory, 0}, {memory, 1}} {}

    __aicore__ inline void run() {
        // Keys load one tile ahead.
        Tiles loaded = {};
        for (Rounds rounds(arguments_.requests(), arguments_.shares(), AscendC::GetBlockIdx()); rounds.active();
             rounds.advance()) {
            Tiles next = {};
            for (; load_keys(rounds, next); next.first += shape_.keys) {
                multiply_both(loaded);
                load_queries(rounds, next);
                loaded = next;
            }
        }
        multiply_both(loaded);
        for (int32_t vector = 0; vector < kVectorsPerCube; ++vector) {
            slots_[vector].drain();
            queries_[vector].drain();
            operands_[vector].drain();
        }
        keys_.drain();
        heads_.drain();
        products_.drain();
    }

private:
    using Position = AscendC::TPosition;

    static constexpr uint32_t kTileElements = kSlotKeys * kUsualWidth;
    static constexpr int32_t kSplitColumns = 2;

    // A buffer of keys or of products has a half for each vector core.
    using KeysInL1 = Buffers<Position::B1, T, 0, 4, kVectorsPerCube * kTileElements>;
    using QueriesInL1 = Buffers<Position::A1, T, KeysInL1::kEnd, kVectorsPerCube, kQueryBlockBytes / sizeof(T)>;
    using HeadsInL0a = Buffers<Position::A2, T, 0, 2, kTileElements>;
    using KeysInL0b = Buffers<Position::B2, T, 0, kVectorsPerCube, kTileElements>;
    using ProductsInL0c = Buffers<Position::CO1, float, 0, 4, kVectorsPerCube * kSlotFloats>;
    static_assert(QueriesInL1::kEnd <= Chip::kL1Bytes && ProductsInL0c::kEnd <= Chip::kL0cBytes);
    static_assert(HeadsInL0a::kEnd <= Chip::kL0aBytes && KeysInL0b::kEnd <= Chip::kL0bBytes);

    // Some keys of a lane's step. Without keys it has no rows.
    struct Tile {
        NzTile<T> keys;
        int32_t rows;
        bool starts_piece;
        bool ends_piece;
    };
    // Both lanes', from the same key of their steps on.
    struct Tiles {
        Tile of[kVectorsPerCube];
        int32_t first;
    };

    __aicore__ inline NzTile<T> query_tile(int32_t vector) const {
        return {QueriesInL1::at(vector), tiling_.work.block_rows * shape_.row_lines, tiling_.head_dim};
    }

    // Returns whether either step has keys left.
    __aicore__ inline bool load_keys(const Rounds& rounds, Tiles& both) {
        Tile* tiles = both.of;
        const int32_t first = both.first;
        int32_t left[kVectorsPerCube] = {};
        for (int32_t vector = 0; vector < kVectorsPerCube; ++vector) {
            if (rounds.lanes[vector].active()) left[vector] = rounds.lanes[vector].key_count() - first;
        }
        if (left[0] <= 0 && left[1] <= 0) return false;
        const LocalTensor<T> buffer = KeysInL1::at(keys_.begin_fill());
        for (int32_t vector = 0; vector < kVectorsPerCube; ++vector) {
            const Lane& lane = rounds.lanes[vector];
            const int32_t count = smaller(shape_.keys, left[vector]);
            tiles[vector].rows = 0;
            if (count <= 0) continue;
            tiles[vector] = {{buffer[vector * kTileElements], round_up(count, kFractalSide), tiling_.head_dim},
                             lane.block().rows,
                             first == 0 && lane.starts_piece(),
                             count == left[vector] && lane.ends_piece()};
            arguments_.load_keys(tiles[vector].keys, lane.block(), lane.first_key() + first, count);
        }
        keys_.end_fill();
        return true;
    }

    // These wait for the last piece's last product, and so cannot load ahead.
    __aicore__ inline void load_queries(const Rounds& rounds, const Tiles& both) {
        for (int32_t vector = 0; vector < kVectorsPerCube; ++vector) {
            if (both.of[vector].rows == 0 || !both.of[vector].starts_piece) continue;
            queries_[vector].begin_fill();
            arguments_.load_queries(query_tile(vector), rounds.lanes[vector].block(), shape_.row_lines);
            queries_[vector].end_fill();
        }
    }

    __aicore__ inline void multiply_both(const Tiles& both) {
        const Tile* tiles = both.of;
        const int32_t rows = larger(tiles[0].rows, tiles[1].rows);
        if (rows == 0) return;
        for (int32_t vector = 0; vector < kVectorsPerCube && both.first == 0; ++vector)
            slots_[vector].begin_round(shape_);
        keys_.begin_use();
        for (int32_t row = 0; row < rows; row += shape_.rows) {
            // Side by side, the two products must be equally high.
            const int32_t lines = smaller(shape_.rows, rows - row) * shape_.row_lines;
            const LocalTensor<float> products = ProductsInL0c::at(products_.begin_fill());
            for (int32_t vector = 0; vector < kVectorsPerCube; ++vector) {
                if (row >= tiles[vector].rows) continue;
                multiply(products[vector * lines * shape_.keys], tiles[vector], vector, row, lines);
            }
            products_.end_fill();
            if (row == 0) keys_.end_use();
            products_.begin_use();
            // One instruction has one address in UB.
            if (row < tiles[0].rows && row < tiles[1].rows && slots_[0].slot() == slots_[1].slot()) {
                hand_over(products, lines, 0, kVectorsPerCube);
            } else {
                for (int32_t vector = 0; vector < kVectorsPerCube; ++vector) {
                    if (row < tiles[vector].rows) hand_over(products, lines, vector, 1);
                }
            }
            products_.end_use();
        }
    }

    __aicore__ inline void multiply(const LocalTensor<float>& product, const Tile& tile, int32_t vector, int32_t row,
                                    int32_t lines) {
        const bool is_last = row + shape_.rows >= tile.rows;
        if (row == 0 && tile.starts_piece) queries_[vector].begin_use();
        const LocalTensor<T> heads = HeadsInL0a::at(heads_.begin_fill());
        query_tile(vector).to_l0a(heads, row * shape_.row_lines, lines);
        heads_.end_fill();
        if (is_last && tile.ends_piece) queries_[vector].end_use();
        if (row == 0) {
            operands_[vector].begin_fill();
            tile.keys.to_l0b_transposed(KeysInL0b::at(vector));
            operands_[vector].end_fill();
            operands_[vector].begin_use();
        }
        heads_.begin_use();
        multiply_tiles(product, heads, KeysInL0b::at(vector), lines, tile.keys.rows, tiling_.head_dim, false);
        heads_.end_use();
        if (is_last) operands_[vector].end_use();
    }

    // To `count` vector cores, from `first` on. Serving both rules out Fixpipe's ReLU.
    __aicore__ inline void hand_over(const LocalTensor<float>& products, int32_t lines, int32_t first, int32_t count) {
        AscendC::FixpipeParamsArch3510<AscendC::CO2Layout::ROW_MAJOR> params;
        params.nSize = count * shape_.keys;
        params.mSize = lines;
        params.srcStride = lines;
        params.dstStride = kSlotKeys;
        params.dualDstCtl = count > 1 ? kSplitColumns : 0;
        params.subBlockId = first == 1;
        for (int32_t vector = first; vector < first + count; ++vector) {
            slots_[vector].begin_fill();
        }
        AscendC::Fixpipe<float, float, kRowsToUb>(slots_[first].current(), products[first * lines * shape_.keys],
                                                  params);
        for (int32_t vector = first; vector < first + count; ++vector) {
            slots_[vector].end_fill();
        }
    }

    const Arguments& arguments_;
    const Tiling& tiling_;
    SlotShape shape_;
    DirectSlots slots_[kVectorsPerCube];
    IntoL1<KeysInL1::kCount> keys_{0};
    IntoL1<1> queries_[kVectorsPerCube] = {IntoL1<1>(KeysInL1::kCount), IntoL1<1>(KeysInL1::kCount + 1)};
    IntoL0<HeadsInL0a::kCount> heads_{0};
    IntoL0<1> operands_[kVectorsPerCube] = {IntoL0<1>(HeadsInL0a::kCount), IntoL0<1>(HeadsInL0a::kCount + 1)};
    OutOfL0c<ProductsInL0c::kCount> products_{0};
};

}  // namespace aa::lightning_indexer
