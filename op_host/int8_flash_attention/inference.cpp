#include "../common/tensors.h"
#include "host.h"

namespace aa {
namespace int8_flash_attention {

ge::graphStatus infer_shape(gert::InferShapeContext* context) {
    const gert::RuntimeAttrs& attributes = *context->GetAttrs();
    gert::Shape query;
    if (!infer_query(attributes.GetStr(kLayoutQuery), attributes.GetStr(kLayoutKv), *context->GetInputShape(kQuery),
                     query)) {
        return ge::GRAPH_FAILED;
    }
    *context->GetOutputShape(kOut) = query;
    *context->GetOutputShape(kLse) = *attributes.GetBool(kReturnLse) ? without_last_axis(query) : gert::Shape({0});
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context) {
    if (set_out_dtype(*context, kOutDtype) != ge::GRAPH_SUCCESS) return ge::GRAPH_FAILED;
    return context->SetOutputDataType(kLse, ge::DT_FLOAT);
}

}  // namespace int8_flash_attention
}  // namespace aa
