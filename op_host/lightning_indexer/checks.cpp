// Dtypes are not checked here: CANN holds them against the OpDef's columns first.
#include <algorithm>

#include "../../op_kernel/lightning_indexer/lightning_indexer_tiling.h"
#include "../common/sequences.h"
#include "../common/tensors.h"
#include "host.h"

namespace aa {
namespace indexer {
namespace {

constexpr int64_t kModeAll = 0;
constexpr int64_t kModeCausal = 3;

bool check_window(const gert::RuntimeAttrs& attributes, Window& window) {
    const int64_t mode = *attributes.GetInt(kSparseMode);
    const int64_t before = *attributes.GetInt(kPreTokens);
    const int64_t after = *attributes.GetInt(kNextTokens);
    if (mode != kModeAll && mode != kModeCausal)
        return refuse("sparse_mode is ", mode, "; allowed: 0 (every key), 3 (causal)");
    window = {std::min(before, kUnbounded), mode == kModeCausal ? 0 : std::min(after, kUnbounded)};
    return check_range("pre_tokens", before, 0, INT64_MAX) && check_range("next_tokens", after, 0, INT64_MAX);
}

}  // namespace

bool check_sparse_count(const gert::RuntimeAttrs& attributes) {
    return check_range("sparse_count", *attributes.GetInt(kSparseCount), 1, kMaxSparseCount);
}

gert::Shape indices_shape(const gert::Shape& query, int64_t key_heads, int64_t sparse_count) {
    gert::Shape shape = query;
    shape.SetDim(shape.GetDimNum() - 2, key_heads);
    shape.SetDim(shape.GetDimNum() - 1, sparse_count);
    return shape;
}

bool check_shared_arguments(const gert::TilingContext& context, size_t query_lengths, IndexerProblem& problem) {
    const gert::RuntimeAttrs& attributes = *context.GetAttrs();
    const gert::Shape& query = context.GetInputShape(kQuery)->GetStorageShape();
    const gert::Shape& key = context.GetInputShape(kKey)->GetStorageShape();
    const SequenceArguments sequences{kKeyNames,
                                      attributes.GetStr(kQueryLayout),
                                      attributes.GetStr(kKeyLayout),
                                      query,
                                      key,
                                      shape_of(context, query_lengths),
                                      shape_of(context, query_lengths + 1),
                                      shape_of(context, query_lengths + 2)};
    Heads heads{};
    if (!check_sequences(sequences, problem.sequences) || !check_sparse_count(attributes) ||
        !check_window(attributes, problem.window) || !check_heads(query, key, heads) ||
        !check_shape("weights", shape_of(context, kWeights), without_last_axis(query),
                     ", query's without the last axis")) {
        return false;
    }
    problem.key_heads = heads.key_heads;
    problem.heads_per_group = heads.per_group;
    problem.head_dim = heads.width;
    problem.sparse_count = *attributes.GetInt(kSparseCount);
    problem.data = element_of(context.GetInputDesc(kQuery));
    problem.weights = element_of(context.GetInputDesc(kWeights));
    problem.key_page_stride = problem.sequences.page_size * problem.key_heads * problem.head_dim;
    return check_output(context, kIndices, "sparse_indices",
                        indices_shape(query, problem.key_heads, problem.sparse_count));
}

bool check_arguments(const gert::TilingContext& context, IndexerProblem& problem) {
    if (!check_shared_arguments(context, kQueryLengths, problem)) return false;
    problem.return_values = *context.GetAttrs()->GetBool(kReturnValues);
    return !problem.return_values ||
           check_output(context, kValues, "sparse_values", context.GetOutputShape(kIndices)->GetStorageShape());
}

}  // namespace indexer
}  // namespace aa
