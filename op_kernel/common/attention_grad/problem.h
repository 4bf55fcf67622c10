// A checked call of a backward pass of attention over picks. Plain data, shared by the host and the device.
#pragma once

#include "../indexed/problem.h"

namespace aa {

// With P = exp(logit - softmax_lse) and delta = out_grad . out - lse_grad, a logit's gradient is
// P * (out_grad . value - delta). Sinks are part of softmax_lse, and need no more than that.
struct AttentionGradProblem {
    IndexedProblem forward;  // Unpaged and unpacked.
    int32_t value_is_key;
    int32_t has_lse_grad;
    int32_t deterministic;
    // The sums of the keys' gradients have a row for each key and key head, and then one for each compressed entry.
    int64_t key_rows;
    int64_t entry_rows;
    int32_t depth;        // Of a key with its rope part.
    int32_t token_width;  // The same with its value, unless that is the key.
    int64_t most_keys;    // Of a query row, at least 1.
};

}  // namespace aa
