#include "host.h"

namespace aa {
namespace set_rows {

ge::graphStatus infer_shape(gert::InferShapeContext* context) {
    *context->GetOutputShape(kDstOut) = *context->GetInputShape(kDst);
    *context->GetOutputShape(kScalesOut) = *context->GetInputShape(kScales);
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context) {
    if (context->SetOutputDataType(kScalesOut, context->GetInputDataType(kScales)) != ge::GRAPH_SUCCESS) {
        return ge::GRAPH_FAILED;
    }
    return context->SetOutputDataType(kDstOut, context->GetInputDataType(kDst));
}

}  // namespace set_rows
}  // namespace aa
