#include "../common/tensors.h"
#include "host.h"

namespace aa {
namespace aa_compressor {

bool check_ranks(const gert::Shape& rope_sin, const gert::Shape& norm_weight) {
    if (norm_weight.GetDimNum() != 1) return refuse("norm_weight has shape ", norm_weight, "; allowed: one axis");
    return check_has_axes("rope_sin", rope_sin);
}

gert::Shape output_shape(gert::Shape rope_sin, const gert::Shape& norm_weight) {
    if (!has_unknown_rank(rope_sin)) {
        rope_sin.SetDim(rope_sin.GetDimNum() - 1,
                        has_unknown_rank(norm_weight) ? ge::UNKNOWN_DIM : norm_weight.GetDim(0));
    }
    return rope_sin;
}

ge::graphStatus infer_shape(gert::InferShapeContext* context) {
    const gert::Shape& rope_sin = *context->GetInputShape(kRopeSin);
    const gert::Shape& norm_weight = *context->GetInputShape(kNormWeight);
    if (!check_ranks(rope_sin, norm_weight)) return ge::GRAPH_FAILED;
    *context->GetOutputShape(kCmpKv) = output_shape(rope_sin, norm_weight);
    *context->GetOutputShape(kStateCacheOut) = *context->GetInputShape(kStateCache);
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context) {
    if (context->SetOutputDataType(kStateCacheOut, ge::DT_FLOAT) != ge::GRAPH_SUCCESS) return ge::GRAPH_FAILED;
    return context->SetOutputDataType(kCmpKv, context->GetInputDataType(kX));
}

}  // namespace aa_compressor
}  // namespace aa
