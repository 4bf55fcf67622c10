#include "attention.h"

#include <algorithm>

#include "tensors.h"

namespace aa {
namespace {

bool check_entries(const int32_t* entries, int64_t count, int64_t request, int64_t keys, int64_t block_size) {
    const int64_t blocks = (keys + block_size - 1) / block_size;
    const int32_t* const end = entries + count;
    const auto is_wrong = [=](int32_t entry) {
        return static_cast<uint32_t>(entry) + 1 > static_cast<uint32_t>(blocks);
    };
    // A loop that cannot stop early runs on vectors.
    uint32_t any_wrong = 0;
    for (const int32_t* entry = entries; entry != end; ++entry) any_wrong |= static_cast<uint32_t>(is_wrong(*entry));
    return any_wrong == 0 || refuse("sparse_indices holds ", *std::find_if(entries, end, is_wrong), " for request ",
                                    request, "; allowed: -1, or one of its ", blocks,
                                    block_size == 1 ? " keys" : " blocks of keys", ", counted from 0");
}

}  // namespace

bool infer_query(const char* query_layout, const char* key_layout, const gert::Shape& given, gert::Shape& query) {
    Layout of_query = Layout::kBsnd;
    Layout of_key = Layout::kBsnd;
    if (!parse_layouts(kAttentionKeyNames, query_layout, key_layout, of_query, of_key)) return false;
    query = with_known_rank(given, of_query);
    return check_rank("query", query, of_query);
}

bool check_indices(const gert::Shape& indices, const gert::Shape& query, Layout layout, int64_t key_heads,
                   int64_t block_size, int64_t& count) {
    if (!check_rank("sparse_indices", indices, layout)) return false;
    count = last_dim(indices);
    gert::Shape expected = without_last_axis(without_last_axis(query));
    expected.AppendDim(key_heads).AppendDim(count);
    return check_shape("sparse_indices", &indices, expected, ", a row for each query row and key head") &&
           check_range("sparse_indices' last axis", count, 0, kMaxKeysPerRequest / block_size);
}

bool check_index_values(const SequenceShape& shape, const int32_t* query_lengths, const int32_t* key_lengths,
                        const IndexValues& indices) {
    int64_t first_row = 0;
    for (int64_t request = 0; request < shape.batch && indices.per_row > 0; ++request) {
        const int64_t rows = length_of(query_lengths, request, shape.query_layout, shape.query_rows);
        const int64_t keys = length_of(key_lengths, request, shape.key_layout, shape.key_rows);
        if (!check_entries(indices.entries + first_row * indices.per_row, rows * indices.per_row, request, keys,
                           indices.block_size)) {
            return false;
        }
        first_row += shape.query_layout == Layout::kTnd ? rows : shape.query_rows;
    }
    return true;
}

}  // namespace aa
