// The cube core: a tile's int32 product, handed to the vector cores through global memory.
#pragma once

#include "../common/cube_unit.h"
#include "tiles.h"

namespace aa::w8a8_linear {

class CubeCore {
public:
    __aicore__ inline explicit CubeCore(const Arguments& arguments) : arguments_(arguments) {}

    __aicore__ inline void run() {
        CubeToVectorRing ring(kRingDepth);
        for (int64_t index = AscendC::GetBlockIdx(); index < arguments_.tile_count(); index += AscendC::GetBlockNum()) {
            const Tile tile = arguments_.tile(index);
            for (int64_t done = 0; done < depth(); done += kTileDepth) accumulate(tile, done);
            const GlobalTensor<int32_t> slot = arguments_.ring_slot(AscendC::GetBlockIdx(), ring.begin_fill());
            if (depth() > 0) cube_.store(slot, tile.rows, round_up(tile.columns, kFractalSide), kTileSide, false);
            ring.end_fill();
        }
        ring.drain();
        inputs_.drain();
        cube_.finish();
    }

private:
    using Cube = CubeUnit<>;

    __aicore__ inline int64_t depth() const { return arguments_.tiling.in_features; }

    __aicore__ inline void accumulate(const Tile& tile, int64_t done) {
        const auto count = static_cast<int32_t>(smaller<int64_t>(kTileDepth, depth() - done));
        const NzTile<int8_t> inputs = Cube::held_tile<int8_t>(inputs_.begin_fill(), tile.rows, count);
        inputs.load(0, global_tensor<int8_t>(arguments_.x)[tile.first_row * depth() + done], tile.rows, depth());
        inputs_.end_fill();

        const NzTile<int8_t> weights = cube_.begin_stream<int8_t>(round_up(tile.columns, kFractalSide), count);
        weights.load(0, global_tensor<int8_t>(arguments_.weight)[tile.first_column * depth() + done], tile.columns,
                     depth());
        cube_.end_stream();
        cube_.use_as_right(weights);
        inputs_.begin_use();
        cube_.multiply(inputs, 0, tile.rows, weights.rows, done > 0);
        inputs_.end_use();
        cube_.end_right();
    }

    const Arguments& arguments_;
    Cube cube_;
    IntoL1<2> inputs_{Cube::kHeldEventId};
};

}  // namespace aa::w8a8_linear
