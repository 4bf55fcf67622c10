#include "../common/indexed_plan.h"
#include "../common/tensors.h"
#include "host.h"

namespace aa {
namespace aa_sparse_attn_sharedkv {

ge::graphStatus infer_shape(gert::InferShapeContext* context) {
    const gert::RuntimeAttrs& attributes = *context->GetAttrs();
    Layout layout = Layout::kBsnd;
    if (!parse_query_layout(attributes.GetStr(kLayoutQ), layout)) return ge::GRAPH_FAILED;
    const gert::Shape query = with_known_rank(*context->GetInputShape(kQ), layout);
    if (!check_rank("q", query, layout)) return ge::GRAPH_FAILED;
    *context->GetOutputShape(kOut) = query;
    *context->GetOutputShape(kSoftmaxLse) =
        *attributes.GetBool(kReturnSoftmaxLse) ? without_last_axis(query).AppendDim(1) : gert::Shape({0});
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context) {
    return indexed::infer_dtypes(*context, kSoftmaxLse + 1);
}

ge::graphStatus tile(gert::TilingContext* context) { return indexed::tile_joined_keys(*context, check_arguments); }

}  // namespace aa_sparse_attn_sharedkv
}  // namespace aa
