// A sparse_flash_attention call whose arguments have passed the checks. Plain data, shared by the host and the device.
#pragma once

#include "../common/element.h"
#include "../common/sequence_shape.h"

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
};

// A logit is scale * (query . key + query_rope . key_rope). A head's sink is one more logit, not scaled, whose value
// is zero; it counts in both statistics. A row without keys gives zeros and statistics of 0, whatever its sink.
struct IndexedProblem {
    SequenceShape sequences;
    Window window;            // Listed keys outside it are skipped.
    int64_t key_heads;        // 1 for MLA.
    int64_t heads_per_group;  // 1..kMaxIndexedGroup
    int64_t head_dim;         // Of query, key and value alike: kLatentDim, or a multiple of 16 up to 256.
    int64_t rope_dim;         // kRopeDim with kLatentDim, else 0.
    int64_t sparse_count;     // Entries in a row of sparse_indices. It may be 0.
    // Entry e lists the keys from e * sparse_block_size on. A power of two that divides the page size.
    int64_t sparse_block_size;
    IndexedPageStrides page_strides;
    float scale;  // Finite, of either sign.
    int32_t has_sinks;
    // The largest logit and the sum of exp(logit - largest), each fp32 [B, key head, S1, head of the group]. A TND
    // query counts as B = 1.
    int32_t return_statistics;
    Element element;  // kHalf or kBf16.
};

}  // namespace aa
