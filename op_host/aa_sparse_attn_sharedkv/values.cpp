// The checks of lengths, page tables and lists, for callers that can see them.
#include <algorithm>

#include "../common/refusal.h"
#include "host.h"

namespace aa {
namespace aa_sparse_attn_sharedkv {
namespace {

bool check_length(const char* name, int64_t value, int64_t request, int64_t least, int64_t most, const char* reason) {
    return (value >= least && value <= most) ||
           refuse(name, " is ", value, " for request ", request, "; allowed: ", least, "..", most, reason);
}

// Only the pages of these positions are read. A server frees those that the window has left.
bool check_table(const char* name, const int32_t* table, const SequenceShape& shape, int64_t request, int64_t begin,
                 int64_t end) {
    if (shape.key_layout != Layout::kPaged || begin >= end) return true;
    for (int64_t entry = begin / shape.page_size; entry * shape.page_size < end; ++entry) {
        const int64_t page = table[request * shape.table_width + entry];
        if (page >= 0 && page < shape.page_count) continue;
        return refuse(name, " is ", page, " for request ", request, ", entry ", entry, "; allowed: one of its cache's ",
                      shape.page_count, " pages, counted from 0");
    }
    return true;
}

struct RequestRows {
    int64_t request;
    int64_t first;
    int64_t count;
};

bool check_lists(const char* name, const int32_t* lists, int64_t length, const RequestRows& rows, int64_t limit,
                 const char* what) {
    if (length <= 0) return true;
    const int32_t* const end = lists + (rows.first + rows.count) * length;
    const int32_t* wrong =
        std::find_if(lists + rows.first * length, end, [=](int32_t each) { return each < -1 || each >= limit; });
    return wrong == end || refuse(name, " holds ", *wrong, " for request ", rows.request, "; allowed: -1, or one of ",
                                  limit, what, ", counted from 0");
}

bool check_rows(const SequenceShape& shape, const InputData& data, RequestRows& rows) {
    if (shape.query_layout == Layout::kBsnd) {
        rows.first = rows.request * shape.query_rows;
        rows.count = length_of(data.integers(kSequsedQ), rows.request, Layout::kBsnd, shape.query_rows);
        return check_length("seqused_q", rows.count, rows.request, 0, shape.query_rows, "");
    }
    const int32_t* totals = data.integers(kCuSeqlensQ);
    rows.first = totals[rows.request];
    rows.count = totals[rows.request + 1] - rows.first;
    return (totals[0] == 0 || refuse("cu_seqlens_q starts with ", totals[0], "; allowed: 0")) &&
           check_length("cu_seqlens_q", totals[rows.request + 1], rows.request, rows.first, shape.query_rows,
                        " (running totals)");
}

bool check_keys(const IndexedProblem& problem, const InputData& data, const RequestRows& rows) {
    const SequenceShape& shape = problem.sequences;
    const JoinedKeys& joined = problem.joined;
    const int64_t tokens = length_of(data.integers(kSequsedKv), rows.request, shape.key_layout, shape.key_rows);
    if (!check_length("seqused_kv", tokens, rows.request, 0, std::min(shape.key_rows, kMaxKeysPerRequest),
                      " (what ori_kv has room for)")) {
        return false;
    }
    if (problem.sparse_count != kNotListed) {
        return check_lists("ori_sparse_indices", data.integers(kOriSparseIndices), problem.sparse_count, rows,
                           shape.page_count * shape.page_size, " slots of ori_kv");
    }
    const int64_t first = rows.count == 0 ? tokens : std::max<int64_t>(tokens - rows.count - problem.window.before, 0);
    if (!check_table("ori_block_table", data.integers(kOriBlockTable), shape, rows.request, first, tokens))
        return false;
    if (joined.sequences.batch == 0) return true;
    const int64_t ratio = joined.window.ratio;
    return check_length("seqused_kv", tokens, rows.request, 0, (joined.sequences.key_rows + 1) * ratio - 1,
                        " (what cmp_kv has room for)") &&
           check_table("cmp_block_table", data.integers(kCmpBlockTable), joined.sequences, rows.request, 0,
                       tokens / ratio) &&
           check_lists("cmp_sparse_indices", data.integers(kCmpSparseIndices), joined.listed_entries, rows,
                       tokens / ratio, " entries");
}

}  // namespace

bool check_values(const IndexedProblem& problem, const InputData& data) {
    for (RequestRows rows{}; rows.request < problem.sequences.batch; ++rows.request) {
        if (!check_rows(problem.sequences, data, rows) || !check_keys(problem, data, rows)) return false;
    }
    return true;
}

}  // namespace aa_sparse_attn_sharedkv
}  // namespace aa
