// Dtypes are not checked here: CANN holds them against the OpDef's columns first.
#include "../../op_kernel/lightning_indexer/lightning_indexer_tiling.h"
#include "../common/sequences.h"
#include "../common/tensors.h"
#include "host.h"

namespace aa {
namespace indexer {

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
        !check_window(*attributes.GetInt(kSparseMode), *attributes.GetInt(kPreTokens), *attributes.GetInt(kNextTokens),
                      problem.window) ||
        !check_heads(query, key, heads) ||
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
