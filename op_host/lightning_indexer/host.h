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
bool check_arguments(const gert::TilingContext& context, IndexerProblem& problem);

ge::graphStatus infer_shape(gert::InferShapeContext* context);
ge::graphStatus infer_dtype(gert::InferDataTypeContext* context);
ge::graphStatus tile(gert::TilingContext* context);

}  // namespace indexer
}  // namespace aa
