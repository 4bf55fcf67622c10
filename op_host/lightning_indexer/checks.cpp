// Dtypes are not checked here: CANN holds them against the OpDef's columns first.
#include <algorithm>

#include "../../op_kernel/lightning_indexer/lightning_indexer_tiling.h"
#include "../common/refusal.h"
#include "../common/sequences.h"
#include "host.h"

namespace aa {
namespace indexer {
namespace {

constexpr int64_t kModeAll = 0;
constexpr int64_t kModeCausal = 3;
constexpr int64_t kHeadDimUnit = 16;

const gert::Shape* optional_shape(const gert::TilingContext& context, Input input) {
    const gert::StorageShape* shape = context.GetOptionalInputShape(input);
    return shape == nullptr ? nullptr : &shape->GetStorageShape();
}

bool check_heads(const gert::Shape& query, const gert::Shape& key, const gert::Shape& weights,
                 IndexerProblem& problem) {
    const size_t rank = query.GetDimNum();
    problem.head_dim = query.GetDim(rank - 1);
    if (problem.head_dim < kHeadDimUnit || problem.head_dim > kMaxHeadDim || problem.head_dim % kHeadDimUnit != 0) {
        return refuse("query has a head width of ", problem.head_dim, "; allowed: a multiple of ", kHeadDimUnit,
                      " up to ", kMaxHeadDim);
    }
    if (key.GetDim(key.GetDimNum() - 1) != problem.head_dim) {
        return refuse("key has shape ", key, "; allowed: a head width of ", problem.head_dim, ", as query has");
    }
    const int64_t heads = query.GetDim(rank - 2);
    problem.key_heads = key.GetDim(key.GetDimNum() - 2);
    problem.heads_per_group = problem.key_heads > 0 && heads % problem.key_heads == 0 ? heads / problem.key_heads : 0;
    if (problem.heads_per_group < 1 || problem.heads_per_group > kMaxHeadsPerGroup) {
        return refuse("query has ", heads, " heads and key has ", problem.key_heads, "; allowed: the same 1..",
                      kMaxHeadsPerGroup, " query heads for each key head");
    }
    gert::Shape expected = query;
    expected.SetDimNum(rank - 1);
    return weights == expected ||
           refuse("weights has shape ", weights, "; allowed: ", expected, ", query's without the last axis");
}

bool check_window(const gert::RuntimeAttrs& attributes, Window& window) {
    const int64_t mode = *attributes.GetInt(kSparseMode);
    const int64_t before = *attributes.GetInt(kPreTokens);
    const int64_t after = *attributes.GetInt(kNextTokens);
    if (mode != kModeAll && mode != kModeCausal)
        return refuse("sparse_mode is ", mode, "; allowed: 0 (every key), 3 (causal)");
    window = {std::min(before, kUnbounded), mode == kModeCausal ? 0 : std::min(after, kUnbounded)};
    return check_range("pre_tokens", before, 0, INT64_MAX) && check_range("next_tokens", after, 0, INT64_MAX);
}

bool check_output(const gert::TilingContext& context, Output output, const char* name, const gert::Shape& expected) {
    const gert::StorageShape* shape = context.GetOutputShape(output);
    if (shape == nullptr) return refuse(name, " is missing");
    return shape->GetStorageShape() == expected ||
           refuse(name, " has shape ", shape->GetStorageShape(), "; allowed: ", expected);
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

bool check_arguments(const gert::TilingContext& context, IndexerProblem& problem) {
    const gert::RuntimeAttrs& attributes = *context.GetAttrs();
    const gert::Shape& query = context.GetInputShape(kQuery)->GetStorageShape();
    const gert::Shape& key = context.GetInputShape(kKey)->GetStorageShape();
    const SequenceArguments sequences{attributes.GetStr(kQueryLayout),
                                      attributes.GetStr(kKeyLayout),
                                      query,
                                      key,
                                      optional_shape(context, kQueryLengths),
                                      optional_shape(context, kKeyLengths),
                                      optional_shape(context, kBlockTable)};
    if (!check_sequences(sequences, problem.sequences) || !check_sparse_count(attributes) ||
        !check_window(attributes, problem.window) ||
        !check_heads(query, key, context.GetInputShape(kWeights)->GetStorageShape(), problem)) {
        return false;
    }
    problem.sparse_count = *attributes.GetInt(kSparseCount);
    problem.return_values = *attributes.GetBool(kReturnValues);
    problem.is_bf16 = context.GetInputDesc(kQuery)->GetDataType() == ge::DT_BF16;
    problem.weights_are_fp32 = context.GetInputDesc(kWeights)->GetDataType() == ge::DT_FLOAT;
    const gert::Shape expected = indices_shape(query, problem.key_heads, problem.sparse_count);
    return check_output(context, kIndices, "sparse_indices", expected) &&
           (!problem.return_values || check_output(context, kValues, "sparse_values", expected));
}

}  // namespace indexer
}  // namespace aa
