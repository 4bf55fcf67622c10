// Checks of layouts, lengths and page tables, for every operator that takes a batch of requests.
#pragma once

#include "../../op_kernel/common/sequence_shape.h"
#include "exe_graph/runtime/shape.h"

namespace aa {

constexpr int64_t kMaxHeadDim = 256;

// Absent tensors are null.
struct SequenceArguments {
    const char* query_layout;
    const char* key_layout;
    const gert::Shape& query;
    const gert::Shape& key;
    const gert::Shape* query_lengths;
    const gert::Shape* key_lengths;
    const gert::Shape* block_table;
};

bool parse_layouts(const char* query_name, const char* key_name, Layout& query, Layout& key);
size_t rank_of(Layout layout);
bool check_rank(const char* name, const gert::Shape& shape, Layout layout);
bool check_sequences(const SequenceArguments& arguments, SequenceShape& shape);

// For callers that can see the values. On a card they stay on the device, and the kernel guards itself.
bool check_sequence_values(const SequenceShape& shape, const int32_t* query_lengths, const int32_t* key_lengths,
                           const int32_t* block_table);

}  // namespace aa
