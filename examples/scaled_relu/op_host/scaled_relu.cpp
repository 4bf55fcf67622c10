// The definition, inference and tiling of y = max(x, 0) * scale.
#include <algorithm>

#include "../op_kernel/scaled_relu_tiling.h"
#include "register/op_def_registry.h"
#include "tiling/platform/platform_ascendc.h"

namespace {

ge::graphStatus infer_shape(gert::InferShapeContext* context) {
    *context->GetOutputShape(0) = *context->GetInputShape(0);
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context) {
    return context->SetOutputDataType(0, context->GetInputDataType(0));
}

ge::graphStatus tile(gert::TilingContext* context) {
    auto* tiling = context->GetTilingData<ScaledReluTiling>();
    tiling->count = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    tiling->scale = *context->GetAttrs()->GetFloat(0);
    const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    context->GetWorkspaceSizes(1)[0] = 0;
    return context->SetBlockDim(std::min<uint64_t>(platform.GetCoreNumAiv(), tiling->count / kScaledReluTile + 1));
}

}  // namespace

namespace ops {

class ScaledRelu : public OpDef {
public:
    explicit ScaledRelu(const char* name) : OpDef(name) {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT16, ge::DT_FLOAT}).FormatList({ge::FORMAT_ND});
        Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT16, ge::DT_FLOAT}).FormatList({ge::FORMAT_ND});
        Attr("scale").AttrType(OPTIONAL).Float(1.0F);
        SetInferShape(infer_shape).SetInferDataType(infer_dtype);
        AICore().SetTiling(tile).AddConfig("ascend910b").AddConfig("ascend910_93").AddConfig("ascend950");
    }
};

OP_ADD(ScaledRelu);

}  // namespace ops
