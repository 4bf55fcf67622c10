#include "../common/tensors.h"
#include "host.h"

namespace aa {
namespace attention {

ge::graphStatus infer_shape(gert::InferShapeContext* context) {
    const gert::RuntimeAttrs& attributes = *context->GetAttrs();
    Layout query_layout = Layout::kBsnd;
    Layout key_layout = Layout::kBsnd;
    if (!parse_layouts(kKeyNames, attributes.GetStr(kQueryLayout), attributes.GetStr(kKeyLayout), query_layout,
                       key_layout)) {
        return ge::GRAPH_FAILED;
    }
    const gert::Shape query = with_known_rank(*context->GetInputShape(kQuery), query_layout);
    if (!check_rank("query", query, query_layout)) return ge::GRAPH_FAILED;
    *context->GetOutputShape(kOut) = query;
    *context->GetOutputShape(kLse) = *attributes.GetBool(kReturnLse) ? without_last_axis(query) : gert::Shape({0});
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context) {
    if (set_out_dtype(*context, kOutDtype) != ge::GRAPH_SUCCESS) return ge::GRAPH_FAILED;
    return context->SetOutputDataType(kLse, ge::DT_FLOAT);
}

}  // namespace attention
}  // namespace aa
