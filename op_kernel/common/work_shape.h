// What the schedule needs to know of a call. Plain data, shared by the host and the device.
#pragma once

#include "sequence_shape.h"

namespace aa {

constexpr int32_t kKeyTile = 512;
constexpr int64_t kNotListed = -1;
constexpr int32_t kKeyLoadCost = 16;  // Of one step, in the unit of row_cost.
constexpr int32_t kPiecesPerWorker = 2;

struct WorkShape {
    SequenceShape sequences;
    Window window;
    int64_t key_heads;
    int64_t total_rows;
    int64_t max_keys;     // Of a request; longer ones are cut.
    int64_t listed_keys;  // How many keys a list of indices names for each row, or kNotListed.
    int32_t block_rows;
    int32_t row_cost;
    int32_t passes;  // Over a block's keys.
    int32_t splits;  // Whether a block may be done in pieces.
};

// A second cache, of compressed entries. A block's steps then run from the first key that it sees, and on through
// the entries. If the block lists its own keys, it lists their slots in the cache.
struct JoinedKeys {
    SequenceShape sequences;  // Without the cache, a batch of 0.
    Window window;
    int64_t max_entries;
    int64_t listed_entries;  // Or kNotListed.
};

}  // namespace aa
