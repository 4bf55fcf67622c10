// Checks of layouts, lengths and page tables, for every operator that takes a batch of requests.
#pragma once

#include "../../op_kernel/common/sequence_shape.h"
#include "exe_graph/runtime/shape.h"

namespace aa {

// The vendor's operators differ in what they call the keys' layout and lengths.
struct KeyNames {
    const char* layout;
    const char* lengths;
};

struct Heads {
    int64_t key_heads;
    int64_t per_group;
    int64_t width;
};

struct HeadLimits {
    int64_t per_group;
    int64_t width;
};

constexpr int64_t kMaxHeadDim = 256;

// Absent tensors are null.
struct SequenceArguments {
    const KeyNames& names;
    const char* query_layout;
    const char* key_layout;
    const gert::Shape& query;
    const gert::Shape& key;
    const gert::Shape* query_lengths;
    const gert::Shape* key_lengths;
    const gert::Shape* block_table;
};

bool parse_layouts(const KeyNames& names, const char* query_name, const char* key_name, Layout& query, Layout& key);
// Graph mode sends the shape [-2] for an unknown rank, which the layout then fixes.
gert::Shape with_known_rank(const gert::Shape& shape, Layout layout);
bool check_rank(const char* name, const gert::Shape& shape, Layout layout);
// `shape` comes with the batch, and gets the pages.
bool check_paged_cache(const char* name, const gert::Shape& cache, const char* table_name, const gert::Shape& table,
                       SequenceShape& shape);
bool check_sequences(const SequenceArguments& arguments, SequenceShape& shape);
bool check_heads(const gert::Shape& query, const gert::Shape& key, Heads& heads,
                 HeadLimits limits = {kMaxHeadsPerGroup, kMaxHeadDim});
// From the vendor's sparse_mode, pre_tokens and next_tokens.
bool check_window(int64_t mode, int64_t before, int64_t after, Window& window);
// From cmp_ratio. Above 1, it needs the keys' lengths, which then count tokens, and allows no sliding window.
bool check_ratio(int64_t ratio, const KeyNames& names, const SequenceShape& shape, int64_t before, int64_t after,
                 Window& window);
// An attribute of -1 stands for `dense`, the elements of one page.
bool check_page_stride(const char* name, int64_t given, const SequenceShape& shape, int64_t dense, int64_t& stride);
int64_t total_query_rows(const SequenceShape& shape);

// Of one request, from lengths that may be null.
int64_t length_of(const int32_t* lengths, int64_t request, Layout layout, int64_t rows);

// For callers that can see the values. On a card they stay on the device, and the kernel guards itself.
bool check_sequence_values(const KeyNames& names, const SequenceShape& shape, const int32_t* query_lengths,
                           const int32_t* key_lengths, const int32_t* block_table, int64_t ratio = 1);

}  // namespace aa
