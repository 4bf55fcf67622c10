// What the host decides for the int8 indexer, beyond what both indexers share.
#pragma once

#include "../common/element.h"
#include "../common/indexer/tiling.h"

namespace aa {
namespace int8_lightning_indexer {

constexpr int32_t kQueryBytes = 32 * 1024;  // Of a block.
constexpr int32_t kScaleBuffers = 2;

// A band holds the weights of 28 binades, which fp16 can span without subnormals. Products of two fp16 numbers lie in
// 80 binades, and fp32 has 254.
constexpr int32_t kBandBinades = 28;
constexpr int32_t kBandsOfHalves = 3;
constexpr int32_t kMaxBands = 10;

// How far the weights are prepared ahead: the cube may lead by a full ring, and loads four more rounds meanwhile.
constexpr int32_t kRoundsAhead = 8;

// A piece's weights in the workspace begin with the most bands of its rows, as an int32. The scalar unit loads that, so
// it has a cache line to itself.
constexpr int32_t kWeightsHeaderBytes = 128;

// Byte addresses in UB.
struct ScorerMemory {
    uint32_t sums;
    uint32_t raw_scales;
    uint32_t raw_scale_bytes;
    uint32_t scale_buffers;
    uint32_t scale_offsets;
    uint32_t packed_scales;
    uint32_t key_scales;
    uint32_t raw_factors;
    uint32_t factors;
    uint32_t band;
    uint32_t peak;
    uint32_t mask;
    uint32_t weights;
};

}  // namespace int8_lightning_indexer
}  // namespace aa

struct Int8LightningIndexerTiling {
    aa::indexer::Tiling indexer;
    aa::Element data;
    aa::Element weights;
    aa::Element query_scale;
    aa::Element key_scale;
    int32_t product_shift;  // A product is divided by this power of two on its way to fp16.
    int32_t bands;          // The most that a row can need with these dtypes.
    // Whether each key's scale lands in a block of its own: among several key heads, or from pages shorter than a
    // block.
    int32_t scales_lie_apart;
    int64_t key_scale_page_stride;
    int64_t weights_offset;  // Bytes into the workspace.
    int64_t piece_bytes;     // Of the weights there.
    aa::int8_lightning_indexer::ScorerMemory memory;
};
