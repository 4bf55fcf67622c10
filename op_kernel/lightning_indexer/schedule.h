// Shares the work out from the real lengths. A block is a few rows of one request and key head; a step is a block
// against one tile of keys. All steps stand in one line, and each vector core, a worker, takes an equal stretch of it.
// A block that lies across the end of a stretch is done in pieces, which are merged at the end.
#pragma once

#include "arguments.h"

namespace aa::indexer {

struct Block {
    Request request;
    int64_t key_head;
    int64_t first_row;
    int32_t rows;
    int64_t first_tile;
    int64_t tiles;
    int64_t key_end;
    int64_t first_cost;  // Where its first step stands in the line.

    // Loading the keys costs about as much as one more row.
    __aicore__ inline int64_t step_cost() const { return rows + 1; }
    __aicore__ inline int64_t cost_at(int64_t tile) const { return first_cost + tile * step_cost(); }
    __aicore__ inline int64_t last_cost() const { return cost_at(tiles - 1); }
    // The row's place among all [query row][key head] groups of query, weights and outputs.
    __aicore__ inline int64_t group(int32_t row, int64_t key_heads) const {
        return (request.first_query + first_row + row) * key_heads + key_head;
    }
};

class BlockCursor {
public:
    __aicore__ inline explicit BlockCursor(const Arguments& arguments)
        : tiling_(&arguments.tiling), requests_(arguments.requests()) {
        block.key_head = tiling_->key_heads;
    }

    // Moves to the next block, the first one at first. At the end, returns false with first_cost at the total.
    __aicore__ inline bool next() {
        const Request& request = requests_.request;
        block.first_cost = block.cost_at(block.tiles);
        block.tiles = 0;
        block.first_row += block.rows;
        while (block.first_row >= request.query_length) {
            if (++block.key_head >= tiling_->key_heads) {
                if (!requests_.next()) return false;
                block.request = request;
                block.key_head = 0;
            }
            block.first_row = request.rows_without_keys(tiling_->window);
        }
        block.rows =
            static_cast<int32_t>(smaller<int64_t>(tiling_->block_rows, request.query_length - block.first_row));
        block.first_tile = request.visible_keys(block.first_row, tiling_->window).begin / kKeyTile;
        block.key_end = request.visible_keys(block.first_row + block.rows - 1, tiling_->window).end;
        block.tiles = ceil_div<int64_t>(block.key_end, kKeyTile) - block.first_tile;
        return true;
    }

    Block block = {};

private:
    const LightningIndexerTiling* tiling_;
    RequestCursor requests_;
};

struct Shares {
    int64_t cost;        // Of each worker's stretch.
    int64_t max_pieces;  // No block has more.

    __aicore__ inline int64_t first_worker(const Block& block) const { return block.first_cost / cost; }
    __aicore__ inline int64_t pieces(const Block& block) const {
        return block.last_cost() / cost - first_worker(block) + 1;
    }
};

__aicore__ inline Shares share_out(const Arguments& arguments) {
    BlockCursor cursor(arguments);
    int64_t longest = 0;
    // No stretch is shorter than a step, so a block's pieces fall to consecutive workers.
    int64_t cost = 1;
    while (cursor.next()) {
        longest = larger(longest, cursor.block.last_cost() - cursor.block.first_cost);
        cost = larger(cost, cursor.block.step_cost());
    }
    cost = larger(cost, ceil_div<int64_t>(cursor.block.first_cost, AscendC::GetBlockNum() * kVectorsPerCube));
    return {cost, ceil_div(longest, cost) + 1};
}

// Walks one worker's steps.
class Lane {
public:
    __aicore__ inline Lane(const Arguments& arguments, const Shares& shares, int64_t index)
        : worker(index), cursor_(arguments), end_cost_((index + 1) * shares.cost) {
        const int64_t begin_cost = index * shares.cost;
        do {
            has_block_ = cursor_.next();
        } while (has_block_ && block().last_cost() < begin_cost);
        tile_ = ceil_div(larger<int64_t>(begin_cost - block().first_cost, 0), block().step_cost());
    }

    __aicore__ inline bool active() const { return has_block_ && block().cost_at(tile_) < end_cost_; }
    __aicore__ inline const Block& block() const { return cursor_.block; }
    __aicore__ inline int64_t first_key() const { return (block().first_tile + tile_) * kKeyTile; }
    __aicore__ inline int32_t key_count() const {
        return static_cast<int32_t>(smaller<int64_t>(kKeyTile, block().key_end - first_key()));
    }
    __aicore__ inline bool starts_piece() const { return starts_piece_; }
    __aicore__ inline bool ends_piece() const {
        return tile_ + 1 == block().tiles || block().cost_at(tile_ + 1) >= end_cost_;
    }

    __aicore__ inline void advance() {
        if (!active()) return;
        starts_piece_ = ++tile_ == block().tiles;
        if (!starts_piece_) return;
        has_block_ = cursor_.next();
        tile_ = 0;
    }

    int64_t worker;

private:
    BlockCursor cursor_;
    int64_t end_cost_;
    int64_t tile_ = 0;
    bool has_block_ = false;
    bool starts_piece_ = true;
};

// A cube core and its two vector cores go round by round, a step of each lane at a time.
struct Rounds {
    __aicore__ inline Rounds(const Arguments& arguments, const Shares& shares, int64_t cube)
        : lanes{{arguments, shares, cube * kVectorsPerCube}, {arguments, shares, cube * kVectorsPerCube + 1}} {}

    __aicore__ inline bool active() const { return lanes[0].active() || lanes[1].active(); }
    __aicore__ inline void advance() {
        for (Lane& lane : lanes) lane.advance();
    }

    Lane lanes[kVectorsPerCube];
};

}  // namespace aa::indexer
