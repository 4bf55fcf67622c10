#include "host.h"
#include "../common/tensors.h"

namespace aa {
namespace lightning_indexer {

bool check_arguments(const gert::TilingContext& context, IndexerProblem& problem) {
    if (!check_shared_arguments(context, kSequenceInputs, {kCmpRatio, kOrdered}, problem)) return false;
    problem.return_values = *context.GetAttrs()->GetBool(kReturnValues);
    return !problem.return_values || check_output(context, kSparseValues, "sparse_values",
                                                  context.GetOutputShape(kSparseIndices)->GetStorageShape());
}

ge::graphStatus infer_shape(gert::InferShapeContext* context) {
    if (infer_indices(context) != ge::GRAPH_SUCCESS) return ge::GRAPH_FAILED;
    const bool has_values = *context->GetAttrs()->GetBool(kReturnValues);
    *context->GetOutputShape(kSparseValues) = has_values ? *context->GetOutputShape(kSparseIndices) : gert::Shape({0});
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context) {
    if (context->SetOutputDataType(kSparseIndices, ge::DT_INT32) != ge::GRAPH_SUCCESS) return ge::GRAPH_FAILED;
    return context->SetOutputDataType(kSparseValues, context->GetInputDataType(kQuery));
}

}  // namespace lightning_indexer
}  // namespace aa
