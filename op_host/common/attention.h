// The checks and inference that the attention operators share.
#pragma once

#include "sequences.h"

namespace aa {

constexpr KeyNames kAttentionKeyNames = {"layout_kv", "actual_seq_lengths_kv"};

// Gives query's shape, with the rank that its layout fixes.
bool infer_query(const char* query_layout, const char* key_layout, const gert::Shape& given, gert::Shape& query);

// Gives the entries in a row of sparse_indices, each of which stands for `block_size` keys.
bool check_indices(const gert::Shape& indices, const gert::Shape& query, Layout layout, int64_t key_heads,
                   int64_t block_size, int64_t& count);

struct IndexValues {
    const int32_t* entries;
    int64_t per_row;  // Of the query, over all key heads.
    int64_t block_size;
};

// For callers that can see the values, once the lengths have passed. Padding rows may hold anything.
bool check_index_values(const SequenceShape& shape, const int32_t* query_lengths, const int32_t* key_lengths,
                        const IndexValues& indices);

}  // namespace aa
