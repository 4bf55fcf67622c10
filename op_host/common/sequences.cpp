#include "sequences.h"

#include <strings.h>

#include <algorithm>

#include "tensors.h"

namespace aa {
namespace {

constexpr const char* kQueryLengths = "actual_seq_lengths_query";
constexpr int64_t kHeadDimUnit = 16;
constexpr int64_t kPageUnit = 16;
constexpr int64_t kMaxPageSize = 1024;
constexpr int64_t kModeAll = 0;
constexpr int64_t kModeCausal = 3;

const char* name_of(Layout layout) {
    if (layout == Layout::kPaged) return "PA_BSND";
    return layout == Layout::kTnd ? "TND" : "BSND";
}

size_t rank_of(Layout layout) { return layout == Layout::kTnd ? 3 : 4; }

bool is_named(const char* name, Layout layout) { return strcasecmp(name, name_of(layout)) == 0; }

bool check_lengths(const char* name, const gert::Shape* lengths, Layout layout, int64_t batch) {
    if (lengths == nullptr)
        return layout == Layout::kBsnd || refuse(name, " is None; layout ", name_of(layout), " needs it");
    if (lengths->GetDimNum() == 1 && lengths->GetDim(0) == batch) return true;
    return refuse(name, " has shape ", *lengths, "; allowed: [", batch, "], one entry for each request");
}

bool is_page_size(int64_t size) {
    return size >= 2 && size <= kMaxPageSize && (size % kPageUnit == 0 || kPageUnit % size == 0);
}

bool check_pages(const SequenceArguments& arguments, SequenceShape& shape) {
    const gert::Shape* table = arguments.block_table;
    if (shape.key_layout != Layout::kPaged) {
        return table == nullptr || refuse("block_table is given with ", arguments.names.layout, " ",
                                          name_of(shape.key_layout), "; allowed: only with PA_BSND");
    }
    if (table == nullptr) return refuse("block_table is None; ", arguments.names.layout, " PA_BSND needs it");
    return check_paged_cache("key", arguments.key, "block_table", *table, shape);
}

// Checks the lengths of one tensor, request by request. It has a row for each `ratio` tokens.
struct LengthCheck {
    const char* name;
    const int32_t* lengths;
    Layout layout;
    int64_t free_rows;
    int64_t ratio;

    // Gives the request's rows.
    bool next(int64_t request, int64_t& rows) {
        const int64_t tokens = length_of(lengths, request, layout, free_rows);
        rows = tokens / ratio;
        if (tokens < 0 || rows > free_rows) return refuse_length(request, lengths[request] - tokens);
        if (layout == Layout::kTnd) free_rows -= rows;
        return true;
    }

    bool refuse_length(int64_t request, int64_t least) const {
        const char* reason = "";
        if (layout == Layout::kTnd) reason = " (TND lengths are running totals)";
        if (layout == Layout::kPaged) reason = " (what a row of block_table addresses)";
        return refuse(name, " is ", lengths[request], " for request ", request, "; allowed: ", least, "..",
                      least + (free_rows + 1) * ratio - 1, reason, ratio > 1 ? ", in tokens before compression" : "");
    }
};

}  // namespace

bool parse_layouts(const KeyNames& names, const char* query_name, const char* key_name, Layout& query, Layout& key) {
    query = is_named(query_name, Layout::kTnd) ? Layout::kTnd : Layout::kBsnd;
    if (!is_named(query_name, query)) return refuse("layout_query is '", query_name, "'; allowed: BSND, TND");
    key = is_named(key_name, Layout::kPaged) ? Layout::kPaged : query;
    if (is_named(key_name, key)) return true;
    return refuse(names.layout, " is '", key_name, "'; allowed with layout_query ", name_of(query), ": ",
                  name_of(query), ", PA_BSND");
}

gert::Shape with_known_rank(const gert::Shape& shape, Layout layout) {
    if (!has_unknown_rank(shape)) return shape;
    gert::Shape unknown;
    for (size_t axis = 0; axis < rank_of(layout); ++axis) unknown.AppendDim(ge::UNKNOWN_DIM);
    return unknown;
}

bool check_rank(const char* name, const gert::Shape& shape, Layout layout) {
    if (shape.GetDimNum() == rank_of(layout)) return true;
    return refuse(name, " has shape ", shape, "; allowed with layout ", name_of(layout), ": ", rank_of(layout),
                  " axes");
}

bool check_paged_cache(const char* name, const gert::Shape& cache, const char* table_name, const gert::Shape& table,
                       SequenceShape& shape) {
    if (table.GetDimNum() != 2 || table.GetDim(0) != shape.batch) {
        return refuse(table_name, " has shape ", table, "; allowed: [", shape.batch,
                      ", pages], one row for each request");
    }
    shape.page_count = cache.GetDim(0);
    shape.page_size = cache.GetDim(1);
    if (!is_page_size(shape.page_size)) {
        return refuse(name, " has a page size of ", shape.page_size, "; allowed: 2, 4, 8 or a multiple of ", kPageUnit,
                      " up to ", kMaxPageSize);
    }
    shape.table_width = table.GetDim(1);
    shape.key_rows = shape.table_width * shape.page_size;
    return true;
}

bool check_sequences(const SequenceArguments& arguments, SequenceShape& shape) {
    shape = SequenceShape();
    if (!parse_layouts(arguments.names, arguments.query_layout, arguments.key_layout, shape.query_layout,
                       shape.key_layout) ||
        !check_rank("query", arguments.query, shape.query_layout) ||
        !check_rank("key", arguments.key, shape.key_layout)) {
        return false;
    }
    shape.has_query_lengths = arguments.query_lengths != nullptr;
    shape.has_key_lengths = arguments.key_lengths != nullptr;
    if (shape.query_layout == Layout::kTnd) {
        shape.batch = shape.has_query_lengths != 0 ? arguments.query_lengths->GetShapeSize() : 0;
        shape.query_rows = arguments.query.GetDim(0);
    } else {
        shape.batch = arguments.query.GetDim(0);
        shape.query_rows = arguments.query.GetDim(1);
    }
    shape.key_rows = arguments.key.GetDim(shape.key_layout == Layout::kTnd ? 0 : 1);
    if (shape.key_layout == Layout::kBsnd && arguments.key.GetDim(0) != shape.batch) {
        return refuse("key has shape ", arguments.key, "; allowed: a batch of ", shape.batch, ", as query has");
    }
    if (shape.key_layout == Layout::kBsnd && shape.has_key_lengths == 0 && shape.key_rows > kMaxKeysPerRequest) {
        return refuse("key has ", shape.key_rows, " keys for each request; allowed: at most ", kMaxKeysPerRequest);
    }
    return check_lengths(kQueryLengths, arguments.query_lengths, shape.query_layout, shape.batch) &&
           check_lengths(arguments.names.lengths, arguments.key_lengths, shape.key_layout, shape.batch) &&
           check_pages(arguments, shape);
}

bool check_heads(const gert::Shape& query, const gert::Shape& key, Heads& heads, HeadLimits limits) {
    heads.width = last_dim(query);
    if (heads.width < kHeadDimUnit || heads.width > limits.width || heads.width % kHeadDimUnit != 0) {
        return refuse("query has a head width of ", heads.width, "; allowed: a multiple of ", kHeadDimUnit, " up to ",
                      limits.width);
    }
    if (last_dim(key) != heads.width) {
        return refuse("key has shape ", key, "; allowed: a head width of ", heads.width, ", as query has");
    }
    const int64_t query_heads = last_dim(without_last_axis(query));
    heads.key_heads = last_dim(without_last_axis(key));
    heads.per_group = heads.key_heads > 0 && query_heads % heads.key_heads == 0 ? query_heads / heads.key_heads : 0;
    if (heads.per_group >= 1 && heads.per_group <= limits.per_group) return true;
    return refuse("query has ", query_heads, " heads and key has ", heads.key_heads, "; allowed: the same 1..",
                  limits.per_group, " query heads for each key head");
}

bool check_window(int64_t mode, int64_t before, int64_t after, Window& window) {
    if (mode != kModeAll && mode != kModeCausal)
        return refuse("sparse_mode is ", mode, "; allowed: 0 (every key), 3 (causal)");
    window = {std::min(before, kUnbounded), mode == kModeCausal ? 0 : std::min(after, kUnbounded), 1};
    return check_range("pre_tokens", before, 0, INT64_MAX) && check_range("next_tokens", after, 0, INT64_MAX);
}

bool check_ratio(int64_t ratio, const KeyNames& names, const SequenceShape& shape, int64_t before, int64_t after,
                 Window& window) {
    if (!check_range("cmp_ratio", ratio, 1, kMaxRatio)) return false;
    window.ratio = ratio;
    if (ratio == 1) return true;
    if (before != INT64_MAX || after != INT64_MAX) {
        const bool is_before = before != INT64_MAX;
        return refuse(is_before ? "pre_tokens" : "next_tokens", " is ", is_before ? before : after,
                      "; allowed with cmp_ratio ", ratio, ": the default, as compressed keys take no window");
    }
    return shape.has_key_lengths != 0 ||
           refuse(names.lengths, " is None; cmp_ratio ", ratio, " needs it, in tokens before compression");
}

bool check_page_stride(const char* name, int64_t given, const SequenceShape& shape, int64_t dense, int64_t& stride) {
    stride = given == -1 ? dense : given;
    return check_range(name, given, -1, shape.key_layout == Layout::kPaged ? kUnbounded : -1);
}

int64_t total_query_rows(const SequenceShape& shape) {
    return shape.query_rows * (shape.query_layout == Layout::kTnd ? 1 : shape.batch);
}

int64_t length_of(const int32_t* lengths, int64_t request, Layout layout, int64_t rows) {
    if (lengths == nullptr) return rows;
    return int64_t{lengths[request]} - (layout == Layout::kTnd && request > 0 ? lengths[request - 1] : 0);
}

bool check_sequence_values(const KeyNames& names, const SequenceShape& shape, const int32_t* query_lengths,
                           const int32_t* key_lengths, const int32_t* block_table, int64_t ratio) {
    LengthCheck queries{kQueryLengths, query_lengths, shape.query_layout, shape.query_rows, 1};
    LengthCheck keys{names.lengths, key_lengths, shape.key_layout, shape.key_rows, ratio};
    for (int64_t request = 0; request < shape.batch; ++request) {
        int64_t length = 0;
        if (!queries.next(request, length) || !keys.next(request, length)) return false;
        if (length > kMaxKeysPerRequest) {
            return refuse(names.lengths, " gives request ", request, " ", length, " keys; allowed: at most ",
                          kMaxKeysPerRequest);
        }
        for (int64_t entry = 0; shape.key_layout == Layout::kPaged && entry * shape.page_size < length; ++entry) {
            const int64_t page = block_table[request * shape.table_width + entry];
            if (page >= 0 && page < shape.page_count) continue;
            return refuse("block_table is ", page, " for request ", request, ", entry ", entry,
                          "; allowed: one of key's ", shape.page_count, " pages, counted from 0");
        }
    }
    return true;
}

}  // namespace aa
