// Dtypes are not checked here: CANN holds them against the OpDef's columns first.
#include "indexer_checks.h"
#include "../../op_kernel/common/indexer/tiling.h"
#include "sequences.h"
#include "tensors.h"

namespace aa {
namespace indexer {
namespace {

bool check_sparse_count(const gert::RuntimeAttrs& attributes) {
    return check_range("sparse_count", *attributes.GetInt(kSparseCount), 1, kMaxSparseCount);
}

gert::Shape indices_shape(const gert::Shape& query, int64_t key_heads, int64_t sparse_count) {
    gert::Shape shape = query;
    shape.SetDim(shape.GetDimNum() - 2, key_heads);
    shape.SetDim(shape.GetDimNum() - 1, sparse_count);
    return shape;
}

}  // namespace

bool check_shared_arguments(const gert::TilingContext& context, SequenceInputs inputs, LaterAttributes later,
                            IndexerProblem& problem) {
    const gert::RuntimeAttrs& attributes = *context.GetAttrs();
    const gert::Shape& query = context.GetInputShape(kQuery)->GetStorageShape();
    const gert::Shape& key = context.GetInputShape(kKey)->GetStorageShape();
    const SequenceArguments sequences{kKeyNames,
                                      attributes.GetStr(kLayoutQuery),
                                      attributes.GetStr(kLayoutKey),
                                      query,
                                      key,
                                      shape_of(context, inputs.query_lengths),
                                      shape_of(context, inputs.key_lengths),
                                      shape_of(context, inputs.block_table)};
    const int64_t before = *attributes.GetInt(kPreTokens);
    const int64_t after = *attributes.GetInt(kNextTokens);
    const bool has_later = later.ordered < attributes.GetAttrNum();
    const int64_t ratio = has_later ? *attributes.GetInt(later.cmp_ratio) : 1;
    Heads heads{};
    if (!check_sequences(sequences, problem.sequences) || !check_sparse_count(attributes) ||
        !check_window(*attributes.GetInt(kSparseMode), before, after, problem.window) ||
        !check_ratio(ratio, kKeyNames, problem.sequences, before, after, problem.window) ||
        !check_heads(query, key, heads) ||
        !check_shape("weights", shape_of(context, kWeights), without_last_axis(query),
                     ", query's without the last axis")) {
        return false;
    }
    problem.key_heads = heads.key_heads;
    problem.heads_per_group = heads.per_group;
    problem.head_dim = heads.width;
    problem.sparse_count = *attributes.GetInt(kSparseCount);
    problem.ordered = !has_later || *attributes.GetBool(later.ordered);
    problem.data = element_of(context.GetInputDesc(kQuery));
    problem.weights = element_of(context.GetInputDesc(kWeights));
    problem.key_page_stride = problem.sequences.page_size * problem.key_heads * problem.head_dim;
    return check_output(context, kSparseIndices, "sparse_indices",
                        indices_shape(query, problem.key_heads, problem.sparse_count));
}

bool check_shared_values(const IndexerProblem& problem, SequenceInputs inputs, const InputData& data) {
    return check_sequence_values(kKeyNames, problem.sequences, data.integers(inputs.query_lengths),
                                 data.integers(inputs.key_lengths), data.integers(inputs.block_table),
                                 problem.window.ratio);
}

// Graph mode sends -1 for an unknown dimension, and the shape [-2] for an unknown rank.
ge::graphStatus infer_indices(gert::InferShapeContext* context) {
    const gert::RuntimeAttrs& attributes = *context->GetAttrs();
    Layout query_layout = Layout::kBsnd;
    Layout key_layout = Layout::kBsnd;
    if (!parse_layouts(kKeyNames, attributes.GetStr(kLayoutQuery), attributes.GetStr(kLayoutKey), query_layout,
                       key_layout)) {
        return ge::GRAPH_FAILED;
    }
    const gert::Shape query = with_known_rank(*context->GetInputShape(kQuery), query_layout);
    const gert::Shape key = with_known_rank(*context->GetInputShape(kKey), key_layout);
    if (!check_rank("query", query, query_layout) || !check_rank("key", key, key_layout) ||
        !check_sparse_count(attributes)) {
        return ge::GRAPH_FAILED;
    }
    const gert::Shape indices = indices_shape(query, key.GetDim(key.GetDimNum() - 2), *attributes.GetInt(kSparseCount));
    *context->GetOutputShape(kSparseIndices) = indices;
    return ge::GRAPH_SUCCESS;
}

}  // namespace indexer
}  // namespace aa
