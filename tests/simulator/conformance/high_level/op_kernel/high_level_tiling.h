#pragma once

#include <cstdint>

#include "kernel_tiling/kernel_tiling.h"

// Each list is in the order of its namesake in test_high_level_api.py.
enum class Family : uint32_t { kMatmul, kRows };
enum class Operands : uint32_t {
    kHalf,
    kBf16,
    kFloat,
    kInt8,
    kInt8Scaled,
    kInt8Nz,
    kHalfUnturnable,
    kHf32,
    kRectifiedNz,
    kColumns,
    kFp8
};
enum class Flow : uint32_t {
    kOnCube,
    kAll,
    kTiles,
    kTilesThroughUb,
    kTilesUnasked,
    kAllThroughUb,
    kPartialSums,
    kAtomicSums,
    kBatch,
    kBatchOnCube
};
enum class RowCall : uint32_t {
    kSigmoid,
    kTanh,
    kGelu,
    kFasterGelu,
    kSilu,
    kSwiGlu,
    kGeGlu,
    kReGlu,
    kRmsNorm,
    kLayerNorm,
    kLayerNormRstd,
    kRowSums,
    kColumnMaxima,
    kRowMeans,
    kRepeatRow,
    kRepeatColumn,
    kInitOutput,
    kSum
};
enum class Space : uint32_t { kLeast, kMost, kWhatIsLeft, kOneBlock };

struct MatmulOptions {
    Operands operands;
    Flow flow;
    bool turns_a;
    bool turns_b;
    TCubeTiling cube;
};

struct RowOptions {
    RowCall call;
    uint32_t element;
    uint32_t rows;
    uint32_t columns;
    uint32_t stride;
    uint32_t space_bytes;
    RmsNormTiling rms_norm;
    LayerNormTiling layer_norm;
    LayerNormSeparateTiling separate;
};

struct HighLevelTiling {
    Family family;
    uint32_t bytes[4];  // Of the inputs and the output.
    MatmulOptions matmul;
    RowOptions rows;
};
