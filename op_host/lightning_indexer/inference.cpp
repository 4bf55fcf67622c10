// Graph mode sends -1 for an unknown dimension, and the shape [-2] for an unknown rank.
#include "../common/sequences.h"
#include "host.h"

namespace aa {
namespace indexer {

ge::graphStatus infer_indices(gert::InferShapeContext* context) {
    const gert::RuntimeAttrs& attributes = *context->GetAttrs();
    Layout query_layout = Layout::kBsnd;
    Layout key_layout = Layout::kBsnd;
    if (!parse_layouts(kKeyNames, attributes.GetStr(kQueryLayout), attributes.GetStr(kKeyLayout), query_layout,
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
    *context->GetOutputShape(kIndices) = indices;
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus infer_shape(gert::InferShapeContext* context) {
    if (infer_indices(context) != ge::GRAPH_SUCCESS) return ge::GRAPH_FAILED;
    const bool has_values = *context->GetAttrs()->GetBool(kReturnValues);
    *context->GetOutputShape(kValues) = has_values ? *context->GetOutputShape(kIndices) : gert::Shape({0});
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context) {
    if (context->SetOutputDataType(kIndices, ge::DT_INT32) != ge::GRAPH_SUCCESS) return ge::GRAPH_FAILED;
    return context->SetOutputDataType(kValues, context->GetInputDataType(kQuery));
}

}  // namespace indexer
}  // namespace aa
