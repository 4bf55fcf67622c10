// The lightning indexer's host functions.
#pragma once

#include "../common/sequences.h"
#include "exe_graph/runtime/infer_datatype_context.h"
#include "exe_graph/runtime/infer_shape_context.h"
#include "exe_graph/runtime/tiling_context.h"
#include "problem.h"

namespace aa {
namespace indexer {

// In the order of the OpDef.
enum Input : uint8_t { kQuery, kKey, kWeights, kQueryLengths, kKeyLengths, kBlockTable, kInputCount };
enum Output : uint8_t { kIndices, kValues };
enum Attribute : uint8_t {
    kQueryLayout,
    kKeyLayout,
    kSparseCount,
    kSparseMode,
    kPreTokens,
    kNextTokens,
    kReturnValues
};

constexpr KeyNames kKeyNames = {"layout_key", "actual_seq_lengths_key"};

bool check_sparse_count(const gert::RuntimeAttrs& attributes);
gert::Shape indices_shape(const gert::Shape& query, int64_t key_heads, int64_t sparse_count);
// What both indexers have. They agree on the first three inputs, the first output and the attributes up to kNextTokens.
// The input `query_lengths` is followed by the key lengths and the page table.
bool check_shared_arguments(const gert::TilingContext& context, size_t query_lengths, IndexerProblem& problem);
bool check_arguments(const gert::TilingContext& context, IndexerProblem& problem);

// Sets the first output's shape.
ge::graphStatus infer_indices(gert::InferShapeContext* context);
ge::graphStatus infer_shape(gert::InferShapeContext* context);
ge::graphStatus infer_dtype(gert::InferDataTypeContext* context);
ge::graphStatus tile(gert::TilingContext* context);

}  // namespace indexer
}  // namespace aa
