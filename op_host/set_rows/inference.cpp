#include "host.h"

namespace aa {
namespace scatter {

ge::graphStatus infer_shape(gert::InferShapeContext* context) {
    *context->GetOutputShape(kDstOut) = *context->GetInputShape(kDst);
    const gert::Shape* scales = context->GetOptionalInputShape(kScales);
    gert::Shape* scales_out = context->GetOutputShape(kScalesOut);
    if (scales_out != nullptr) *scales_out = scales == nullptr ? gert::Shape({0}) : *scales;
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context) {
    const ge::DataType scales = context->GetOptionalInputDataType(kScales);
    // This fails, harmlessly, in a graph that leaves the optional output out.
    static_cast<void>(context->SetOutputDataType(kScalesOut, scales == ge::DT_UNDEFINED ? ge::DT_FLOAT : scales));
    return context->SetOutputDataType(kDstOut, context->GetInputDataType(kDst));
}

}  // namespace scatter
}  // namespace aa
