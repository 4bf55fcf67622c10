// What the host decides for the 16-bit indexer, beyond what both indexers share.
#pragma once

#include "../common/indexer/tiling.h"

namespace aa {
namespace lightning_indexer {

using namespace indexer;

// On the 910B, products reach UB eight heads at a time. One more block in each row puts the eight in different bank
// groups.
constexpr int32_t kChunkHeads = 8;
constexpr int32_t kChunkPitch = kKeyTile + 8;
constexpr int32_t kChunkFloats = kChunkHeads * kChunkPitch;
constexpr int32_t kChunkBuffers = 3;

// On the 950 the cube writes them there itself, to slots of this many keys.
constexpr int32_t kSlotKeys = 128;
constexpr int32_t kSlotFloats = kMaxHeadsPerGroup * kSlotKeys;
constexpr int32_t kMostSlots = 4;
constexpr int32_t kScorePitch = kKeyTile + kSlotKeys / 2;  // A slot that is half full is still summed whole.

// Byte addresses in UB.
struct HeadSumMemory {
    uint32_t chunks;
    int32_t slots;  // Of the chunks, on the 950.
    uint32_t raw_weights;
    uint32_t float_weights;
    uint32_t weights;  // Each spread over a block, on the 910B.
};

// Where the cube estimates the scores, a row keeps this many more keys than it picks. Of the doubtful keys, about half
// are among those.
constexpr int32_t kSpareKeys = 256;
constexpr int32_t kMostDoubts = 2 * kSpareKeys;
// A row's doubtful keys, their places, and the contenders that its output has no room for. It ends on a cache line.
constexpr int32_t kDoubtWords = 2 * kMostDoubts + kSpareKeys + 16;
constexpr int32_t kWeightLines = 2;
constexpr int32_t kRoundedAtOnce = 32;  // Rows of weights.
// Of the scratch buffer.
constexpr int32_t kRoundingFloats = kRoundedAtOnce * kMaxHeadsPerGroup * (kWeightLines + 1) + kKeyTile;
constexpr int32_t kBoundFloats = kKeyTile * (kMaxBlockRows * kWeightLines + 2);

struct EstimatePlan {
    int64_t groups_each;  // Of heads, for each worker. It is 0 if the call has exact scores only.
    // What the further passes cost, as the query-key pairs on which estimating saves as much.
    int64_t pairs_lost_on_row;
    int64_t pairs_lost_on_call;
    // Bytes into the workspace.
    uint64_t weights;
    uint64_t verdicts;
    uint64_t doubts;
    Tiling first_pass;
};

}  // namespace lightning_indexer
}  // namespace aa

struct LightningIndexerTiling {
    aa::indexer::Tiling indexer;
    aa::lightning_indexer::HeadSumMemory head_sum;
    aa::lightning_indexer::EstimatePlan estimates;
};
