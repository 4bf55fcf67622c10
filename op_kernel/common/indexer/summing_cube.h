// A cube core that sums the heads itself: it loads keys ahead, and multiplies each tile of them by each row's heads.
#pragma once

#include "cube_sum.h"

namespace aa::indexer {

// `count` keys of a step, from `first` on.
struct Load {
    int64_t worker;
    int64_t piece;
    int64_t first_group;
    int32_t rows;
    int32_t first;
    int32_t count;
    bool opens_round;
    bool closes_round;
    bool starts_piece;
    bool awaits_weights;  // It opens a round in which either lane starts a piece.
    bool keeps_queries;   // Those of the load before it are its own, and are still in L0.
    bool leaves_queries;
};

// Where a row's weights begin in their tile.
struct WeightsPlace {
    int32_t line;
    int32_t column;
};

// The cube takes queries and keys as `T`. `Weights` brings the weights to L1, and says how they lie there.
template <typename T, typename Sum, typename Weights>
class SummingCube {
public:
    __aicore__ inline SummingCube(const Arguments& arguments, Weights& weights)
        : arguments_(arguments),
          tiling_(arguments.tiling),
          weights_(weights),
          tile_keys_(tiling_.head_dim <= kUsualWidth ? Memory::kTileKeys : Memory::kTileKeys / 2),
          load_keys_(tiling_.head_dim <= kUsualWidth ? kKeyTile : kKeyTile / 2),
          padded_heads_(round_up(tiling_.heads_per_group, kFractalSide)),
          query_items_(padded_heads_ * round_up(tiling_.head_dim, NzTile<Item>::kStripWidth)),
          group_rows_(
              smaller(smaller(kMaxGroupRows, kProductHeads / padded_heads_), Memory::kQueryItemsInL0b / query_items_)),
          buffer_rows_(Memory::kQueryItemsInL0b / query_items_ / group_rows_ * group_rows_),
          sum_(arguments, weights.format(), KeysInL0a::kCount + QueriesInL0b::kCount, ProductsInL0c::kCount) {}

    __aicore__ inline void run(const Shares& shares) {
        // The lanes take turns to go first, so that every other step follows one with the same queries.
        int32_t first_lane = 0;
        for (Rounds rounds(arguments_.requests(), shares, AscendC::GetBlockIdx()); rounds.active(); rounds.advance()) {
            const bool has_both = rounds.lanes[0].active() && rounds.lanes[1].active();
            for (int32_t turn = 0; turn < kVectorsPerCube; ++turn) {
                const Lane& lane = rounds.lanes[turn ^ first_lane];
                for (int32_t first = 0; lane.active() && first < lane.key_count(); first += load_keys_) {
                    const int32_t count = smaller(load_keys_, lane.key_count() - first);
                    const bool opens_round = (turn == 0 || !has_both) && first == 0;
                    fetch_keys(
                        {lane.worker, lane.piece(), lane.block().group(0, tiling_.work.key_heads), lane.block().rows,
                         first, count, opens_round, (turn == 1 || !has_both) && first + count == lane.key_count(),
                         lane.starts_piece() && first == 0, opens_round && starts_any_piece(rounds), false, false},
                        lane);
                    // Loading ahead also keeps HBM busy while the core first fetches the code that multiplies.
                    if (fetched_ - multiplied_ == KeysInL1::kCount) multiply_oldest();
                }
            }
            first_lane = 1 - first_lane;
        }
        while (multiplied_ < fetched_) multiply_oldest();
        sum_.finish();
        loads_.drain();
        keys_.drain();
        for (IntoL0<1>& buffer : queries_) {
            buffer.drain();
        }
        products_.drain();
    }

private:
    using Memory = typename Weights::Memory;
    using Item = typename Memory::Item;
    using KeysInL1 = typename Memory::KeysInL1;
    using KeysInL0a = typename Memory::KeysInL0a;
    using QueriesInL0b = typename Memory::QueriesInL0b;
    using WeightsInL0a = typename Memory::WeightsInL0a;
    using ProductsInL0c = typename Memory::ProductsInL0c;

    // Some of a load's keys, in L0A.
    struct Tile {
        LocalTensor<Item> data;
        int32_t first;
        int32_t count;
        bool is_last;
    };

    __aicore__ inline NzTile<Item> keys_in_l1(int32_t slot, const Load& load) const {
        return {KeysInL1::at(slot), round_up(load.count, kFractalSide), tiling_.head_dim};
    }
    // The group that starts with this row.
    __aicore__ inline NzTile<Item> group_in_l1(int32_t slot, const Load& load, int32_t row) const {
        return {Memory::QueriesInL1::at(slot)[row * query_items_],
                smaller(group_rows_, load.rows - row) * padded_heads_, tiling_.head_dim};
    }
    __aicore__ inline static NzTile<half> weights_in_l1(int32_t slot, const Load& load) {
        return {Memory::WeightsInL1::at(slot), kFractalSide, Weights::columns(load.rows)};
    }

    // Queries and weights come again with the keys, from L2, so that all three can share a buffer's flags.
    __aicore__ inline void fetch_keys(Load load, const Lane& lane) {
        loads_.begin_fill();
        Load& previous = pending_[(fetched_ + KeysInL1::kCount - 1) % KeysInL1::kCount];
        load.keeps_queries = previous.leaves_queries =
            !load.starts_piece && previous.worker == load.worker && load.rows <= QueriesInL0b::kCount * buffer_rows_;
        const auto slot = static_cast<int32_t>(fetched_++ % KeysInL1::kCount);
        pending_[slot] = load;
        arguments_.load_keys(keys_in_l1(slot, load), lane.block(), lane.first_key() + load.first, load.count);
        for (int32_t row = 0; row < load.rows && !load.keeps_queries; ++row) {
            const int32_t place = row % group_rows_;
            arguments_.load_query(group_in_l1(slot, load, row - place), place * padded_heads_, lane.block(), row);
        }
    }

    // At the start, the vector cores are still preparing these, so they come after the keys of several loads.
    __aicore__ inline void fetch_weights() {
        for (; weighted_ < fetched_; ++weighted_) {
            const auto slot = static_cast<int32_t>(weighted_ % KeysInL1::kCount);
            weights_.fetch(weights_in_l1(slot, pending_[slot]), pending_[slot], slot);
            loads_.end_fill();
        }
    }

    // L0B has two buffers of queries. If the block needs more, the keys pass through L0A again.
    __aicore__ inline void multiply_oldest() {
        fetch_weights();
        const int32_t slot = loads_.begin_use();
        const Load& load = pending_[slot];
        const NzTile<Item> keys = keys_in_l1(slot, load);
        lines_ = weights_.lines(load, slot);
        for (int32_t first_row = 0; first_row < load.rows; first_row += QueriesInL0b::kCount * buffer_rows_) {
            const int32_t end_row = smaller(first_row + QueriesInL0b::kCount * buffer_rows_, load.rows);
            for (int32_t first = 0, left = ceil_div(keys.rows, tile_keys_); left > 0; --left) {
                const int32_t count = round_up(ceil_div(keys.rows - first, left), kFractalSide);
                const Tile tile{KeysInL0a::at(keys_.begin_fill()), first, count, left == 1};
                keys.to_l0a(tile.data, first, count);
                keys_.end_fill();
                keys_.begin_use();
                for (int32_t row = first_row; row < end_row; row += group_rows_) {
                    multiply(load, slot, tile, row, row + group_rows_ >= end_row);
                }
                first += count;
            }
        }
        if (!load.leaves_queries)
            first_buffer_ = (first_buffer_ + ceil_div(load.rows, buffer_rows_)) % QueriesInL0b::kCount;
        ++multiplied_;
        loads_.end_use();
    }

    __aicore__ inline void multiply(const Load& load, int32_t slot, const Tile& tile, int32_t row, bool ends_tile) {
        const int32_t rows = smaller(group_rows_, load.rows - row);
        const int32_t row_in_buffer = row % buffer_rows_;
        const int32_t buffer = (first_buffer_ + row / buffer_rows_) % QueriesInL0b::kCount;
        if (tile.first == 0 && row_in_buffer == 0 && !load.keeps_queries) take_queries(load, slot, row, buffer);
        const LocalTensor<Item> queries = QueriesInL0b::at(buffer);

        const LocalTensor<Sum> exact = ProductsInL0c::at(products_.begin_fill()).template ReinterpretCast<Sum>();
        multiply_tiles(exact, tile.data.template ReinterpretCast<T>(),
                       queries[row_in_buffer * query_items_].template ReinterpretCast<T>(), tile.count,
                       rows * padded_heads_, tiling_.head_dim, false);
        products_.end_fill();
        products_.begin_use();
        if (ends_tile) keys_.end_use();
        const WeightsPlace place = weights_.place(row);
        const bool ends_block = row + rows == load.rows;
        sum_.accept({WeightsInL0a::at(weights_slot_)[place.column * kFractalSide], tile.count, rows, place.line, lines_,
                     load.worker, row * weights_.format().row_lines * kKeyTile + load.first + tile.first,
                     load.opens_round && tile.first == 0 && row == 0, load.closes_round && tile.is_last && ends_block},
                    exact);
        products_.end_use();
        take_weights_if_due(load, slot, tile.is_last && ends_block);
        sum_.sum_all_but(kLag);
        if (tile.is_last && !load.leaves_queries && (ends_block || row_in_buffer + rows == buffer_rows_)) {
            queries_[buffer].end_use();
        }
    }

    // While one buffer is filled, the cube works with the other.
    __aicore__ inline void take_queries(const Load& load, int32_t slot, int32_t first_row, int32_t buffer) {
        const LocalTensor<Item> queries = QueriesInL0b::at(buffer);
        queries_[buffer].begin_fill();
        for (int32_t row = first_row; row < smaller(first_row + buffer_rows_, load.rows); row += group_rows_) {
            group_in_l1(slot, load, row).to_l0b_transposed(queries[(row - first_row) * query_items_]);
        }
        queries_[buffer].end_fill();
        queries_[buffer].begin_use();
        if (first_row > 0) return;
        // Once that buffer is free, so are the weights of the load kLag + 2 before this one.
        weights_slot_ = (weights_slot_ + 1) % WeightsInL0a::kCount;
        products_before_weights_ = kLag;
    }

    // MTE1 has no time to spare while the queries change, so these come as late as they can. The flag of the products
    // that they multiply covers them.
    __aicore__ inline void take_weights_if_due(const Load& load, int32_t slot, bool ends_load) {
        if (products_before_weights_ < 0) return;
        --products_before_weights_;
        if (products_before_weights_ >= 0 && !ends_load) return;
        products_before_weights_ = -1;
        weights_in_l1(slot, load).to_l0a(WeightsInL0a::at(weights_slot_), 0, kFractalSide);
    }

    const Arguments& arguments_;
    const Tiling& tiling_;
    Weights& weights_;
    int32_t tile_keys_;
    int32_t load_keys_;
    int32_t padded_heads_;
    int32_t query_items_;  // Of one row.
    int32_t group_rows_;
    int32_t buffer_rows_;  // Whole groups, in one buffer of L0B.
    Load pending_[KeysInL1::kCount] = {};
    int64_t fetched_ = 0;  // These count loads.
    int64_t weighted_ = 0;
    int64_t multiplied_ = 0;
    int32_t weights_slot_ = 0;
    int32_t products_before_weights_ = -1;
    int32_t lines_ = 0;
    int32_t first_buffer_ = 0;  // Of the load's queries.
    IntoL1<KeysInL1::kCount> loads_{0};
    IntoL0<KeysInL0a::kCount> keys_{0};
    IntoL0<1> queries_[QueriesInL0b::kCount] = {IntoL0<1>(KeysInL0a::kCount), IntoL0<1>(KeysInL0a::kCount + 1)};
    OutOfL0c<ProductsInL0c::kCount> products_{0};
    CubeSum<Memory> sum_;
};

}  // namespace aa::indexer
