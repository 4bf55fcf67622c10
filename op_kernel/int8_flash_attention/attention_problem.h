// An int8_attention call whose arguments have passed the checks. Plain data, shared by the host and the device.
#pragma once

#include "../common/element.h"
#include "../common/sequence_shape.h"

namespace aa {

// One value for the whole tensor, or an fp32 tensor with one for each token and head. Scales are not negative.
struct Scale {
    int32_t per_token;
    float value;          // 1 when per_token is set.
    int32_t per_channel;  // Whether an fp32 tensor [key head][channel] multiplies every token as well.
};

// Element (request, query head, row, key position) lies at the sum of each index times its stride.
struct MaskShape {
    Element element;  // kBool is true for visible; the floating types are added to the scaled logits.
    int64_t request_stride;
    int64_t head_stride;
    int64_t row_stride;
    int64_t key_stride;  // 0 or 1.
    int64_t rows;        // How many rows and keys of a request it covers; kUnbounded where it broadcasts.
    int64_t keys;
};

// Elements from one page to the next, in a paged call.
struct PageStrides {
    int64_t key;
    int64_t value;
    int64_t key_scale;
    int64_t value_scale;
};

struct AttentionProblem {
    SequenceShape sequences;
    Window window;  // before is kUnbounded; after is 0 if causal, else kUnbounded.
    int64_t key_heads;
    int64_t heads_per_group;  // 1..64
    int64_t head_dim;         // Of query, key and value alike.
    int64_t sparse_count;     // Entries in a row of sparse_indices, or -1 without them.
    PageStrides page_strides;
    MaskShape mask;
    Element query;  // kInt8, kHalf or kBf16.
    // Unless the query is int8 and the keys have no channel scale, the first product is not one of integers.
    int32_t float_scores;
    Scale query_scale;
    Scale key_scale;
    Scale value_scale;
    float softmax_scale;
    float output_scale;  // 1 unless the output is int8.
    // With global_probs, out = float(sum of round(127 p) * v) * (value_scale / (127 * output_scale)), all in fp32.
    int32_t global_probs;
    int32_t return_lse;
    Element output;  // As for w8a8_linear: int8 rounds halves away from zero and saturates.
};

}  // namespace aa
