// The host functions of Int8LightningIndexer.
#pragma once

#include "../common/indexer_checks.h"
#include "exe_graph/runtime/infer_datatype_context.h"

namespace aa {
namespace int8_lightning_indexer {

using namespace indexer;

// In the order of the OpDef, after those that both indexers begin with.
enum Input : uint8_t {
    kQueryDequantScale = kSharedInputs,
    kKeyDequantScale,
    kActualSeqLengthsQuery,
    kActualSeqLengthsKey,
    kBlockTable,
    kInputCount
};
enum Attribute : uint8_t {
    kQueryQuantMode = kSharedAttributes,
    kKeyQuantMode,
    kKeyPageStride,
    kKeyDequantScalePageStride,
    kCmpRatio,
    kOrdered
};

constexpr SequenceInputs kSequenceInputs = {kActualSeqLengthsQuery, kActualSeqLengthsKey, kBlockTable};

bool check_arguments(const gert::TilingContext& context, IndexerProblem& problem);
inline bool check_values(const IndexerProblem& problem, const InputData& data) {
    return check_shared_values(problem, kSequenceInputs, data);
}

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context);
ge::graphStatus tile(gert::TilingContext* context);

}  // namespace int8_lightning_indexer
}  // namespace aa
