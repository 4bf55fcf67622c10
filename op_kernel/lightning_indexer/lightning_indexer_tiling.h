// What the host decides for the 16-bit indexer, beyond what both indexers share.
#pragma once

#include "../common/indexer/tiling.h"

namespace aa {
namespace lightning_indexer {

using namespace indexer;

// Products reach UB eight heads at a time. One more block in each row puts the eight in different bank groups.
constexpr int32_t kChunkHeads = 8;
constexpr int32_t kChunkPitch = kKeyTile + 8;
constexpr int32_t kChunkFloats = kChunkHeads * kChunkPitch;
constexpr int32_t kChunkBuffers = 3;

// On the 950 the cube writes them there itself, two chunks to a slot.
constexpr int32_t kSlotHeads = 2 * kChunkHeads;
constexpr int32_t kMostSlots = 4;
constexpr int32_t kStepBytes = 128 * 1024;  // Of its keys, which stay in L1 for all rows.

// Byte addresses in UB.
struct HeadSumMemory {
    uint32_t chunks;
    int32_t slots;  // Of the chunks, on the 950.
    uint32_t raw_weights;
    uint32_t float_weights;
    uint32_t weights;
};

}  // namespace lightning_indexer
}  // namespace aa

struct LightningIndexerTiling {
    aa::indexer::Tiling indexer;
    aa::lightning_indexer::HeadSumMemory head_sum;
};
