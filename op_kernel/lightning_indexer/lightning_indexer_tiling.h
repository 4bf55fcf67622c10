// What the host decides for both indexers. It depends on shapes only, never on lengths.
#pragma once

#include "../common/work_shape.h"

namespace aa {
namespace indexer {

constexpr int32_t kMaxSparseCount = 8192;
constexpr int32_t kMaxBlockRows = 4;
constexpr int32_t kQueryBlockBytes = 64 * 1024;
constexpr int32_t kPendingCapacity = 2 * kKeyTile;

// Products reach UB eight heads at a time. One more block in each row puts the eight in different bank groups.
constexpr int32_t kChunkHeads = 8;
constexpr int32_t kChunkPitch = kKeyTile + 8;
constexpr int32_t kChunkFloats = kChunkHeads * kChunkPitch;
constexpr int32_t kChunkBuffers = 2;

// A partial result in the workspace is a block that holds its length, then its pairs.
constexpr int32_t kHeaderFloats = 8;
constexpr int32_t kMergePiece = 2048;

// Byte addresses in UB.
struct HeadSumMemory {
    uint32_t chunks;
    uint32_t raw_weights;
    uint32_t float_weights;
    uint32_t weights;
};

struct ScoringMemory {
    uint32_t scratch;
    uint32_t offsets;
    uint32_t positions;
    uint32_t mask;
    uint32_t header;
    uint32_t best;
    uint32_t pending;
    uint32_t scratch_floats;
};

// The same once scoring is over.
struct MergingMemory {
    uint32_t lengths;
    uint32_t header;
    uint32_t best;
    uint32_t incoming;
    uint32_t scratch;
};

// What does not depend on how the scores are made.
struct Tiling {
    WorkShape work;
    int64_t key_page_stride;
    int32_t heads_per_group;
    int32_t head_dim;
    int32_t sparse_count;
    int32_t list_floats;  // Room for sparse_count pairs, in whole sort groups.
    int32_t return_values;
    int32_t ring_depth;
    int32_t slot_floats;       // What the cube hands one vector core for one step.
    uint64_t partials_offset;  // Bytes into the workspace; the ring comes first.
    ScoringMemory scoring;
    MergingMemory merging;
};

}  // namespace indexer
}  // namespace aa

struct LightningIndexerTiling {
    aa::indexer::Tiling indexer;
    aa::indexer::HeadSumMemory head_sum;
};
