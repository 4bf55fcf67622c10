// Where the cube core keeps things. A tile is at most 128 keys, and a load is four tiles with their queries and
// weights. A product is a tile against the heads of a group of rows.
#pragma once

#include "../common/cube_buffers.h"
#include "arguments.h"

namespace aa::int8_lightning_indexer {

constexpr int32_t kMaxTileKeys = 128;
constexpr int32_t kTilesPerLoad = 4;
// A tile's heads are summed this many products after it was multiplied, so that no pipe waits for its trip through L1.
constexpr int32_t kLag = 2;

// Every instruction has a start-up time, so products are as large as L0C allows.
constexpr int32_t kProductHeads = Chip::kL0cBytes / 2048;
constexpr int32_t kMaxGroupRows = kProductHeads / 32;

using Position = AscendC::TPosition;

constexpr int32_t kTileBytes = 16 * 1024;
constexpr int32_t kTileProducts = kMaxTileKeys * kProductHeads;
constexpr int32_t kRowWeights = kFractalSide * kMaxHeadsPerGroup;
constexpr int32_t kBlockWeights = indexer::kMaxBlockRows * kRowWeights;

using KeysInL1 = Buffers<Position::A1, int8_t, 0, 3, kTilesPerLoad * kTileBytes>;
using QueriesInL1 = Buffers<Position::B1, int8_t, KeysInL1::kEnd, KeysInL1::kCount, kQueryBytes>;
using WeightsInL1 = Buffers<Position::A1, half, QueriesInL1::kEnd, KeysInL1::kCount, kBlockWeights>;
using ProductsInL1 = Buffers<Position::B1, half, WeightsInL1::kEnd, kLag + 2, kTileProducts>;
static_assert(ProductsInL1::kEnd <= Chip::kL1Bytes);

using KeysInL0a = Buffers<Position::A2, int8_t, 0, 2, kTileBytes>;
using WeightsInL0a = Buffers<Position::A2, half, KeysInL0a::kEnd, kLag + 2, kBlockWeights>;
static_assert(WeightsInL0a::kEnd <= Chip::kL0aBytes);

using QueriesInL0b = Buffers<Position::B2, int8_t, 0, 1, kQueryBytes>;
// The 950's has room for one, which is loaded while the cube makes a later product.
using ProductsInL0b = Buffers<Position::B2, half, QueriesInL0b::kEnd, 128 / kProductHeads, kTileProducts>;
static_assert(ProductsInL0b::kEnd <= Chip::kL0bBytes);

using ProductsInL0c = Buffers<Position::CO1, int32_t, 0, 3, kTileProducts>;
using SumsInL0c = Buffers<Position::CO1, float, ProductsInL0c::kEnd, 2, kMaxGroupRows * kFractalSide * kMaxTileKeys>;
static_assert(SumsInL0c::kEnd <= Chip::kL0cBytes);

}  // namespace aa::int8_lightning_indexer
