#include "../common/tensors.h"
#include "host.h"

namespace aa {
namespace indexed_flash_attention {

gert::Shape statistics_shape(const gert::Shape& query, int64_t key_heads) {
    const size_t row_axis = query.GetDimNum() - 3;
    const int64_t heads = query.GetDim(row_axis + 1);
    gert::Shape shape = query;
    shape.SetDim(row_axis, key_heads);
    shape.SetDim(row_axis + 1, query.GetDim(row_axis));
    if (heads < 0 || key_heads < 0) {
        shape.SetDim(row_axis + 2, ge::UNKNOWN_DIM);
    } else {
        shape.SetDim(row_axis + 2, key_heads == 0 ? 0 : heads / key_heads);  // The checks refuse a key without heads.
    }
    return shape;
}

ge::graphStatus infer_shape(gert::InferShapeContext* context) {
    const gert::RuntimeAttrs& attributes = *context->GetAttrs();
    gert::Shape query;
    if (!infer_query(attributes.GetStr(kLayoutQuery), attributes.GetStr(kLayoutKv), *context->GetInputShape(kQuery),
                     query)) {
        return ge::GRAPH_FAILED;
    }
    // Every layout of key ends with its heads and their width. The checks refuse one of another rank.
    const gert::Shape& key = *context->GetInputShape(kKey);
    const int64_t key_heads = key.GetDimNum() >= 2 ? last_dim(without_last_axis(key)) : ge::UNKNOWN_DIM;
    const gert::Shape statistics =
        *attributes.GetBool(kReturnSoftmaxLse) ? statistics_shape(query, key_heads) : gert::Shape({0});
    *context->GetOutputShape(kAttentionOut) = query;
    *context->GetOutputShape(kSoftmaxMax) = statistics;
    *context->GetOutputShape(kSoftmaxSum) = statistics;
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context) {
    context->SetOutputDataType(kSoftmaxMax, ge::DT_FLOAT);
    context->SetOutputDataType(kSoftmaxSum, ge::DT_FLOAT);
    return context->SetOutputDataType(kAttentionOut, context->GetInputDataType(kQuery));
}

}  // namespace indexed_flash_attention
}  // namespace aa
