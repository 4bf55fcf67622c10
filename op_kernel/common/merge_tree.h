// Who merges which pieces of a split block, and where they lie.
#pragma once

#include "schedule.h"

namespace aa {

// A worker's pieces of split blocks, and its part in the tree that merges them. It has at most two: one that
// continues a block, and one that opens a block.
class MergeTree {
public:
    __aicore__ inline MergeTree(const Shares& shares, int64_t worker, int32_t ways = 2)
        : shares_(shares), worker_(worker), ways_(ways) {}

    // Notes that this worker has a piece of the block, and gives the slot in which it keeps it.
    __aicore__ inline int64_t keep(const Block& block) {
        blocks[piece(block) == 0 ? 1 : 0] = block;
        return own_slot(block);
    }
    __aicore__ inline int64_t own_slot(const Block& block) const {
        return worker_ * kPiecesPerWorker + (piece(block) == 0 ? 1 : 0);
    }

    // At each level, a group of pieces becomes one. Its inputs lie `distance` apart, and later ones hold later keys.
    __aicore__ inline bool has_level(int64_t distance) const { return distance < shares_.max_pieces; }
    // The group's workers may share the rows out, or leave them all to the first. Input 0's slot takes the result.
    __aicore__ inline bool takes_row(const Block& block, int32_t row, int64_t distance) const {
        return inputs(block, distance) > 1 && row % group_size(block, distance) == piece(block) - head(block, distance);
    }
    __aicore__ inline bool takes_in(const Block& block, int64_t distance) const {
        return block.rows > 0 && takes_row(block, 0, distance);
    }
    __aicore__ inline int32_t inputs(const Block& block, int64_t distance) const {
        return static_cast<int32_t>(ceil_div(group_size(block, distance), distance));
    }
    __aicore__ inline int64_t input_slot(const Block& block, int64_t distance, int32_t input) const {
        const int64_t wanted = head(block, distance) + input * distance;
        return (worker_ + (wanted - piece(block)) * shares_.pace.team) * kPiecesPerWorker + (wanted == 0 ? 1 : 0);
    }
    __aicore__ inline bool completes(const Block& block, int64_t distance) const {
        return ways_ * distance >= shares_.pieces(block);
    }

    Block blocks[kPiecesPerWorker] = {};

private:
    __aicore__ inline int64_t piece(const Block& block) const {
        return shares_.stretch_of(worker_) - shares_.first_stretch(block);
    }
    // The first of the pieces that become one with this worker's, and how many they are.
    __aicore__ inline int64_t head(const Block& block, int64_t distance) const {
        return piece(block) / (ways_ * distance) * (ways_ * distance);
    }
    __aicore__ inline int64_t group_size(const Block& block, int64_t distance) const {
        return smaller(ways_ * distance, shares_.pieces(block) - head(block, distance));
    }

    Shares shares_;
    int64_t worker_;
    int32_t ways_;
};

}  // namespace aa
