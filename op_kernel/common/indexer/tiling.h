// What the host decides for both indexers. It depends on shapes only, never on lengths.
#pragma once

#include "../work_shape.h"

namespace aa {
namespace indexer {

constexpr int32_t kMaxSparseCount = 8192;
constexpr int32_t kMaxBlockRows = 4;
constexpr int32_t kUsualWidth = 128;  // Of a head.
constexpr int32_t kQueryBlockBytes = 64 * 1024;
// A row has room for this many candidates beside its best k.
constexpr int32_t kLeastPending = 2 * kKeyTile;
constexpr int32_t kMostPending = 6 * kKeyTile;
constexpr int32_t kMostWorkers = 128;

// A sorted partial result in the workspace is a block with its length, one with the number of keys behind it, then its
// pairs.
constexpr int32_t kHeaderFloats = 16;
// How many more pairs than its likely share a list brings to a merge: three standard deviations for k = 2048.
constexpr int32_t kWindowMargin = 72;
// An unsorted one begins with a block with its length, and samples of its scores. Its scores and positions follow.
constexpr int32_t kPieceSamples = 64;
constexpr int32_t kUnsortedHeaderFloats = 128;

// Byte addresses in UB.
struct ScoringMemory {
    uint32_t scratch;
    uint32_t offsets;
    uint32_t positions;
    uint32_t mask;
    uint32_t header;
    uint32_t rows;
    int32_t mask_bytes;
    int32_t row_pairs;
    int32_t scratch_floats;
    // When unsorted pieces are joined, one list takes the rows' place, and the scratch buffer reaches up to it.
    uint32_t joined;
    int32_t joined_pairs;
};

// The same once scoring is over, for merging sorted lists.
struct MergingMemory {
    uint32_t headers;
    uint32_t header;
    uint32_t windows;
    uint32_t merged;
    int32_t floats;  // Of each of the last two.
};

// What does not depend on how the scores are made.
struct Tiling {
    WorkShape work;
    int64_t key_page_stride;
    int32_t heads_per_group;
    int32_t head_dim;
    int32_t sparse_count;
    int32_t kept;           // How many of a row's best scores are selected.
    int32_t slack;          // How many more a row may hold on to until its end.
    int32_t unscored_keys;  // A row that sees nothing beyond so many keys takes them all, unscored.
    int32_t list_floats;    // Room for a partial result's scores and positions.
    int32_t return_values;
    int32_t ordered;
    int32_t step_keys;
    int32_t has_idle_vectors;  // Whether they have the time to do more as they go, and so less at the end.
    int32_t least_whole_rows;  // From so many to a worker on, long rows are not split.
    int32_t short_row_steps;   // Shorter rows are not split either, if they divide about evenly.
    int32_t ring_depth;
    int32_t slot_floats;       // What the cube hands one vector core for one step.
    uint64_t partials_offset;  // Bytes into the workspace; the ring comes first.
    ScoringMemory scoring;
    MergingMemory merging;
};

}  // namespace indexer
}  // namespace aa
