// A checked call of one of the attention operators with 16-bit queries. Plain data, shared by the host and the device.
#pragma once

#include "../element.h"
#include "../work_shape.h"

namespace aa {

constexpr int32_t kMaxIndexedGroup = 128;
constexpr int32_t kMaxSparseBlockSize = 128;
// The widths of absorbed MLA.
constexpr int32_t kLatentDim = 512;
constexpr int32_t kRopeDim = 64;

// Elements from one page to the next, in a paged call.
struct IndexedPageStrides {
    int64_t key;
    int64_t value;
    int64_t key_rope;
    int64_t entries;
};

// A cache row of quantised latents, their scales, and kRopeDim values in the query's dtype. Places count bytes.
struct PackedRow {
    Element element;  // Of the latents, or kAbsent for a cache that is not packed.
    int32_t bytes;
    int32_t latents;
    int32_t latents_per_scale;
    int32_t has_exponents;  // Whether the scales are e8m0, and not fp32.
    int32_t latents_at;
    int32_t rope_at;
    int32_t scales_at;
};

// A logit is scale * (query . key + query_rope . key_rope). A head's sink is one more logit, not scaled, whose value
// is zero; it counts in both statistics. A row without keys gives zeros and statistics of 0, whatever its sink.
struct IndexedProblem {
    SequenceShape sequences;
    Window window;            // Listed keys outside it are skipped.
    int64_t key_heads;        // 1 for MLA.
    int64_t heads_per_group;  // 1..kMaxIndexedGroup
    int64_t head_dim;         // Of query, key and value alike: a multiple of 16 up to kLatentDim.
    int64_t rope_dim;         // 0, or kRopeDim with kLatentDim.
    int64_t sparse_count;     // Entries in a row's list of its own keys: from 0 on, or kNotListed.
    // Entry e lists the keys from e * sparse_block_size on. A power of two that divides the page size.
    int64_t sparse_block_size;
    IndexedPageStrides page_strides;
    float scale;  // Finite, of either sign.
    int32_t has_sinks;
    // The largest logit and the sum of exp(logit - largest), each fp32 [B, key head, S1, head of the group]. A TND
    // query counts as B = 1.
    int32_t return_statistics;
    Element element;  // kHalf or kBf16.
    PackedRow packed;
    // Shared-KV attention, whose only statistic is the log-sum-exp, in the place of the largest logit.
    int32_t joins;
    JoinedKeys joined;
};

}  // namespace aa
