// The kernel's arguments, and the tiles of the output, which the cube cores take in turn.
#pragma once

#include "../common/tensors.h"
#include "w8a8_linear_tiling.h"

namespace aa::w8a8_linear {

struct Tile {
    int64_t first_row;
    int64_t first_column;
    int32_t rows;
    int32_t columns;
};

struct Arguments {
    GM_ADDR x;
    GM_ADDR weight;
    GM_ADDR bias;
    GM_ADDR alphas;
    GM_ADDR x_scale;
    GM_ADDR y;
    GM_ADDR workspace;
    const W8a8LinearTiling& tiling;

    __aicore__ inline int64_t tiles_wide() const { return ceil_div<int64_t>(tiling.out_features, kTileSide); }
    __aicore__ inline int64_t tile_count() const { return ceil_div<int64_t>(tiling.rows, kTileSide) * tiles_wide(); }

    __aicore__ inline Tile tile(int64_t index) const {
        const int64_t row = index / tiles_wide() * kTileSide;
        const int64_t column = index % tiles_wide() * kTileSide;
        return {row, column, static_cast<int32_t>(smaller<int64_t>(kTileSide, tiling.rows - row)),
                static_cast<int32_t>(smaller<int64_t>(kTileSide, tiling.out_features - column))};
    }

    __aicore__ inline GlobalTensor<int32_t> ring_slot(int64_t cube, int32_t slot) const {
        return global_tensor<int32_t>(workspace)[(cube * kRingDepth + slot) * kTileSide * kTileSide];
    }
};

}  // namespace aa::w8a8_linear
