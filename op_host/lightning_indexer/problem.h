// A lightning indexer call whose arguments have passed the checks.
#pragma once

#include <cstdint>

#include "../../op_kernel/common/sequence_shape.h"

namespace aa {

struct IndexerProblem {
    SequenceShape sequences;
    Window window;  // The causal mode is folded in, as after = 0.
    int64_t key_heads;
    int64_t heads_per_group;
    int64_t head_dim;
    int64_t sparse_count;
    bool is_bf16;  // Query, key and values; otherwise fp16.
    bool weights_are_fp32;
    bool return_values;
};

}  // namespace aa
