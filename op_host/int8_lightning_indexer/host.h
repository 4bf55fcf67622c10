// The int8 indexer's host functions.
#pragma once

#include "../lightning_indexer/host.h"

namespace aa {
namespace int8_indexer {

// In the order of the OpDef, after those that both indexers begin with.
enum Input : uint8_t { kQueryScale = indexer::kWeights + 1, kKeyScale, kQueryLengths };
enum Attribute : uint8_t {
    kQueryQuantMode = indexer::kNextTokens + 1,
    kKeyQuantMode,
    kKeyPageStride,
    kKeyScalePageStride
};

bool check_arguments(const gert::TilingContext& context, IndexerProblem& problem);

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context);
ge::graphStatus tile(gert::TilingContext* context);

}  // namespace int8_indexer
}  // namespace aa
