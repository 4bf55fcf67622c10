#include <strings.h>

#include <algorithm>

#include "../common/tensors.h"
#include "host.h"

namespace aa {
namespace aa_sparse_attn_sharedkv {
namespace {

struct Cache {
    const char* name;
    const char* table_name;
    const char* stride_name;
    Input tensor;
    Input table;
    int64_t Call::* stride;
};

constexpr Cache kRaw = {"ori_kv", "ori_block_table", "ori_kv_page_stride",
                        kOriKv,   kOriBlockTable,    &Call::key_page_stride};
constexpr Cache kCompressed = {"cmp_kv", "cmp_block_table", "cmp_kv_page_stride",
                               kCmpKv,   kCmpBlockTable,    &Call::entry_page_stride};

bool is_absent(const Call& call, Input input, const char* name, const char* unless) {
    return call.shapes[input] == nullptr || refuse(name, " is given; allowed: only ", unless);
}

bool check_queries(const Call& call, IndexedProblem& problem) {
    const gert::Shape& query = *call.shapes[kQ];
    SequenceShape& shape = problem.sequences;
    if (!parse_query_layout(call.query_layout, shape.query_layout) || !check_rank("q", query, shape.query_layout)) {
        return false;
    }
    problem.key_heads = 1;
    problem.heads_per_group = last_dim(without_last_axis(query));
    problem.head_dim = last_dim(query);
    if (problem.head_dim < 16 || problem.head_dim > kLatentDim || problem.head_dim % 16 != 0) {
        return refuse("q has a head width of ", problem.head_dim, "; allowed: a multiple of 16 up to ", kLatentDim);
    }
    if (!check_range("q's number of heads", problem.heads_per_group, 1, kMaxIndexedGroup)) return false;
    shape.query_rows = query.GetDim(query.GetDimNum() - 3);
    if (shape.query_layout == Layout::kBsnd) {
        shape.batch = query.GetDim(0);
        shape.has_query_lengths = call.shapes[kSequsedQ] != nullptr;
        return is_absent(call, kCuSeqlensQ, "cu_seqlens_q", "with layout_q TND") &&
               check_shape("seqused_q", call.shapes[kSequsedQ], gert::Shape({shape.batch}),
                           ", one entry for each request");
    }
    const gert::Shape* totals = call.shapes[kCuSeqlensQ];
    if (totals == nullptr) return refuse("cu_seqlens_q is None; layout_q TND needs it");
    if (totals->GetDimNum() != 1 || totals->GetDim(0) < 1) {
        return refuse("cu_seqlens_q has shape ", *totals, "; allowed: a 0, and then a running total for each request");
    }
    shape.batch = totals->GetDim(0) - 1;
    shape.has_query_lengths = 1;
    return is_absent(call, kSequsedQ, "seqused_q", "with layout_q BSND");
}

bool check_key_layout(const Call& call, SequenceShape& shape) {
    const char* name = call.key_layout;
    const bool is_paged = strcasecmp(name, "PA_ND") == 0 || strcasecmp(name, "PA_BSND") == 0;
    if (!is_paged && (strcasecmp(name, "BSND") != 0 || shape.query_layout != Layout::kBsnd)) {
        return refuse("layout_kv is '", name, "'; allowed: PA_ND, or BSND with layout_q BSND");
    }
    const gert::Shape* lengths = call.shapes[kSequsedKv];
    shape.key_layout = is_paged ? Layout::kPaged : Layout::kBsnd;
    shape.has_key_lengths = lengths != nullptr;
    if (is_paged && lengths == nullptr) return refuse("seqused_kv is None; layout_kv PA_ND needs it");
    return check_shape("seqused_kv", lengths, gert::Shape({shape.batch}), ", one entry for each request");
}

bool check_packing(const Call& call, IndexedProblem& problem) {
    if (call.key_element != Element::kFp8) return true;
    problem.packed = indexed::packed_row<Row640>(Element::kFp8, true);
    return problem.head_dim == kLatentDim ||
           refuse("q has a head width of ", problem.head_dim, "; allowed with packed caches: ", kLatentDim);
}

// `shape` comes with the batch and the layouts.
bool check_cache(const Call& call, const Cache& cache, int64_t width, SequenceShape& shape, int64_t& stride) {
    const gert::Shape& tensor = *call.shapes[cache.tensor];
    const gert::Shape* table = call.shapes[cache.table];
    const bool is_paged = shape.key_layout == Layout::kPaged;
    if (tensor.GetDimNum() != 4 || tensor.GetDim(2) != 1 || tensor.GetDim(3) != width ||
        (!is_paged && tensor.GetDim(0) != shape.batch)) {
        return refuse(cache.name, " has shape ", tensor, "; allowed: [",
                      is_paged ? "pages, page size" : "requests, rows", ", 1, ", width, "]");
    }
    shape.key_rows = tensor.GetDim(1);
    if (is_paged) {
        if (table == nullptr) return refuse(cache.table_name, " is None; layout_kv PA_ND needs it");
        if (!check_paged_cache(cache.name, tensor, cache.table_name, *table, shape)) return false;
    } else if (!is_absent(call, cache.table, cache.table_name, "with layout_kv PA_ND")) {
        return false;
    }
    return check_page_stride(cache.stride_name, call.*cache.stride, shape, shape.page_size * width, stride);
}

bool check_list(const Call& call, Input input, const char* name, int64_t& count) {
    const gert::Shape* list = call.shapes[input];
    count = kNotListed;
    if (list == nullptr) return true;
    if (!check_has_axes(name, *list)) return false;
    count = last_dim(*list);
    gert::Shape expected = without_last_axis(without_last_axis(*call.shapes[kQ]));
    return check_shape(name, list, expected.AppendDim(1).AppendDim(count), ", a list for each row of q") &&
           (count <= kMaxKeysPerRequest ||
            refuse(name, " has lists of ", count, "; allowed: at most ", kMaxKeysPerRequest));
}

bool check_raw_keys(const Call& call, int64_t width, IndexedProblem& problem) {
    const int64_t mode = call.window_mode;
    const int64_t left = call.left;
    const int64_t right = call.right;
    if (mode != kModeBand) return refuse("ori_mask_mode is ", mode, "; allowed: 4 (a window)");
    problem.window = {std::min(left, kUnbounded), std::min(right, kUnbounded), 1};
    const bool may_list = problem.sequences.key_layout == Layout::kPaged && call.shapes[kCmpKv] == nullptr;
    if (!check_range("ori_win_left", left, 0, INT64_MAX) || !check_range("ori_win_right", right, 0, INT64_MAX) ||
        !check_cache(call, kRaw, width, problem.sequences, problem.page_strides.key)) {
        return false;
    }
    problem.page_strides.value = problem.page_strides.key;
    return (may_list ||
            is_absent(call, kOriSparseIndices, "ori_sparse_indices", "with layout_kv PA_ND and without cmp_kv")) &&
           check_list(call, kOriSparseIndices, "ori_sparse_indices", problem.sparse_count);
}

bool check_entries(const Call& call, int64_t width, IndexedProblem& problem) {
    JoinedKeys& joined = problem.joined;
    joined = {SequenceShape(), {kUnbounded, 0, 1}, 0, kNotListed};
    if (call.shapes[kCmpKv] == nullptr) {
        return is_absent(call, kCmpSparseIndices, "cmp_sparse_indices", "with cmp_kv") &&
               is_absent(call, kCmpBlockTable, "cmp_block_table", "with cmp_kv");
    }
    const int64_t mode = call.entry_mode;
    if (mode != kModeCausal) return refuse("cmp_mask_mode is ", mode, "; allowed: 3 (causal)");
    joined.sequences = problem.sequences;
    joined.window.ratio = call.ratio;
    if (!check_range("cmp_ratio", joined.window.ratio, 1, kMaxRatio) ||
        !check_cache(call, kCompressed, width, joined.sequences, problem.page_strides.entries)) {
        return false;
    }
    const bool no_pages = joined.sequences.key_layout == Layout::kPaged && joined.sequences.page_count == 0;
    const int64_t most_tokens = std::min(problem.sequences.key_rows, kMaxKeysPerRequest);
    joined.max_entries = no_pages ? 0 : std::min(joined.sequences.key_rows, most_tokens / joined.window.ratio);
    return check_list(call, kCmpSparseIndices, "cmp_sparse_indices", joined.listed_entries);
}

}  // namespace

bool parse_query_layout(const char* name, Layout& layout) {
    layout = strcasecmp(name, "TND") == 0 ? Layout::kTnd : Layout::kBsnd;
    return layout == Layout::kTnd || strcasecmp(name, "BSND") == 0 ||
           refuse("layout_q is '", name, "'; allowed: BSND, TND");
}

bool check_call(const Call& call, IndexedProblem& problem) {
    problem = IndexedProblem();
    problem.joins = 1;
    problem.sparse_block_size = 1;
    problem.scale = call.scale;
    problem.has_sinks = call.shapes[kSinks] != nullptr;
    problem.element = call.element;
    if (!check_queries(call, problem) || !check_key_layout(call, problem.sequences) || !check_packing(call, problem)) {
        return false;
    }
    const int64_t width = problem.packed.element == Element::kAbsent ? problem.head_dim : problem.packed.bytes;
    return check_raw_keys(call, width, problem) && check_entries(call, width, problem) &&
           check_shape("sinks", call.shapes[kSinks], gert::Shape({problem.heads_per_group}),
                       ", one for each head of q") &&
           check_finite("softmax_scale", problem.scale);
}

bool check_arguments(const gert::TilingContext& context, IndexedProblem& problem) {
    const gert::RuntimeAttrs& attributes = *context.GetAttrs();
    Call call;
    for (size_t input = 0; input < kInputCount; ++input) call.shapes[input] = shape_of(context, input);
    call.element = element_of(context.GetInputDesc(kQ));
    call.key_element = element_of(context.GetInputDesc(kOriKv));
    call.scale = *attributes.GetFloat(kSoftmaxScale);
    call.ratio = *attributes.GetInt(kCmpRatio);
    call.left = *attributes.GetInt(kOriWinLeft);
    call.right = *attributes.GetInt(kOriWinRight);
    call.window_mode = *attributes.GetInt(kOriMaskMode);
    call.entry_mode = *attributes.GetInt(kCmpMaskMode);
    call.query_layout = attributes.GetStr(kLayoutQ);
    call.key_layout = attributes.GetStr(kLayoutKv);
    call.key_page_stride = *attributes.GetInt(kOriKvPageStride);
    call.entry_page_stride = *attributes.GetInt(kCmpKvPageStride);
    if (!check_call(call, problem)) return false;
    const gert::Shape& query = *call.shapes[kQ];
    problem.return_statistics = *attributes.GetBool(kReturnSoftmaxLse);
    return check_output(context, kOut, "out", query) &&
           (problem.return_statistics == 0 ||
            check_output(context, kSoftmaxLse, "softmax_lse", without_last_axis(query).AppendDim(1)));
}

}  // namespace aa_sparse_attn_sharedkv
}  // namespace aa
