// A call of either indexer whose arguments have passed the checks.
#pragma once

#include <cstdint>

#include "../../op_kernel/common/element.h"
#include "../../op_kernel/common/sequence_shape.h"

namespace aa {

struct IndexerProblem {
    SequenceShape sequences;
    Window window;  // The causal mode is folded in, as after = 0.
    int64_t key_heads;
    int64_t heads_per_group;
    int64_t head_dim;
    int64_t sparse_count;
    Element data;  // Query, key and values.
    Element weights;
    Element query_scale;  // The scales come with 8-bit data only.
    Element key_scale;
    int64_t key_page_stride;  // Elements, as the device sees the cache.
    int64_t key_scale_page_stride;
    bool return_values;
    bool ordered;  // Best first. Otherwise in rising position.
};

}  // namespace aa
