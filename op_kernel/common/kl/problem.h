// A checked call of the indexer's loss or of its gradient. Plain data, shared by the host and the device.
#pragma once

#include "../element.h"
#include "../work_shape.h"

namespace aa {

constexpr int32_t kMaxTargetHeads = 128;
// A row whose keys hold less of attention than this counts as empty, since its sinks have left nothing to normalise.
constexpr float kLeastTargetSum = 9.09494702e-13F;  // 2^-40

// Each head of the index keys makes one selection. Its target is the sum of the probabilities of its attention heads.
struct KlProblem {
    SequenceShape sequences;
    Window window;
    int64_t selections;
    int64_t sparse_count;  // Or kNotListed, for every visible key.
    int32_t key_heads;     // Of one selection.
    int32_t heads_per_group;
    int32_t head_dim;
    int32_t rope_dim;
    int32_t index_heads;  // Of one selection.
    int32_t index_dim;
    float scale;
    Element element;
    int32_t has_sinks;
    int32_t has_lse;  // Whether the caller gives attention's log-sum-exp.
    int32_t return_statistics;
};

}  // namespace aa
