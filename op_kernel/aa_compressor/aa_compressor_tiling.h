#pragma once

#include "compressor_problem.h"

namespace aa {
namespace aa_compressor {

constexpr int32_t kTileSide = 128;
// UB takes this many values at a time, with their gates and biases.
constexpr int32_t kTermFloats = 4096;

}  // namespace aa_compressor
}  // namespace aa

struct AaCompressorTiling {
    aa::CompressorProblem problem;
    int64_t rounds;  // In each, every cube core projects one tile.
    int32_t tile_tokens;
    int32_t tile_channels;
    int32_t tiles_wide;
    int32_t ring_tokens;
    int32_t slice_width;  // The channels of an entry that are pooled at once.
    float mean_factor;
};
