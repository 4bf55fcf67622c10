// Where a cube core that sums the heads keeps things. A load is a step's keys, or half of them, with their queries and
// weights. A product is a tile of those keys against the heads of a group of rows.
#pragma once

#include "../cube_buffers.h"
#include "arguments.h"

namespace aa::indexer {

// A tile's heads are summed this many products after it was multiplied, so that no pipe waits for its trip through L1.
constexpr int32_t kLag = 2;

// Every instruction has a start-up time, so products are as large as L0C allows.
constexpr int32_t kProductHeads = Chip::kL0cBytes / 2048;
constexpr int32_t kMaxGroupRows = kProductHeads / 32;

// `Item` is what queries and keys move as. The sizes are for heads of kUsualWidth. The weights have 16 lines.
template <typename Moved, int32_t kKeysOfTile, int32_t kLoads, int32_t kWeightColumns>
struct SummingMemory {
    using Item = Moved;
    using Position = AscendC::TPosition;

    static constexpr int32_t kTileKeys = kKeysOfTile;
    static constexpr int32_t kTileProducts = kTileKeys * kProductHeads;
    static constexpr int32_t kWeights = kFractalSide * kWeightColumns;
    static constexpr int32_t kQueryItemsInL0b = 16 * 1024 / sizeof(Item);

    using KeysInL1 = Buffers<Position::A1, Item, 0, kLoads, kKeyTile * kUsualWidth>;
    using QueriesInL1 =
        Buffers<Position::B1, Item, KeysInL1::kEnd, kLoads, kMaxBlockRows * kMaxHeadsPerGroup * kUsualWidth>;
    using WeightsInL1 = Buffers<Position::A1, half, QueriesInL1::kEnd, kLoads, kWeights>;
    using ProductsInL1 = Buffers<Position::B1, half, WeightsInL1::kEnd, kLag + 2, kTileProducts>;
    static_assert(ProductsInL1::kEnd <= Chip::kL1Bytes);

    using KeysInL0a = Buffers<Position::A2, Item, 0, 2, kTileKeys * kUsualWidth>;
    using WeightsInL0a = Buffers<Position::A2, half, KeysInL0a::kEnd, kLag + 2, kWeights>;
    static_assert(WeightsInL0a::kEnd <= Chip::kL0aBytes);

    using QueriesInL0b = Buffers<Position::B2, Item, 0, 2, kQueryItemsInL0b>;
    // The 950's has room for one, which is loaded while the cube makes a later product.
    using ProductsInL0b = Buffers<Position::B2, half, QueriesInL0b::kEnd, 128 / kProductHeads, kTileProducts>;
    static_assert(ProductsInL0b::kEnd <= Chip::kL0bBytes);

    using ProductsInL0c = Buffers<Position::CO1, int32_t, 0, 3, kTileProducts>;
    using SumsInL0c = Buffers<Position::CO1, float, ProductsInL0c::kEnd, 2, kMaxGroupRows * kFractalSide * kTileKeys>;
    static_assert(SumsInL0c::kEnd <= Chip::kL0cBytes);
};

}  // namespace aa::indexer
