// An operator on raw bytes that runs one of several small kernels.
// It registers itself in the less common ways that outside operators use.
#include "../op_kernel/probe_tiling.h"
#include "register/device_op_impl_registry.h"
#include "register/op_def_registry.h"
#include "tiling/tiling_api.h"

using namespace AscendC;

namespace {

ge::graphStatus tile(gert::TilingContext* context) {
    const auto attribute = [&](size_t index) { return *context->GetAttrs()->GetInt(index); };
    auto* tiling = context->GetTilingData<ProbeTiling>();
    tiling->kind = static_cast<ProbeKind>(attribute(0));
    tiling->a_bytes = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    tiling->out_bytes = context->GetOutputShape(0)->GetStorageShape().GetShapeSize();
    for (size_t i = 0; i < 4; ++i) tiling->options[i] = attribute(2 + i);
    context->GetWorkspaceSizes(1)[0] = 0;
    return context->SetBlockDim(attribute(1));
}

}  // namespace

DEVICE_IMPL_OP_OPTILING(Probe).Tiling(tile);

namespace ops {

class Probe : public OpDef {
public:
    explicit Probe(const char* name) : OpDef(name) {
        Input("a").ParamType(REQUIRED).DataType({ge::DT_UINT8}).ValueDepend(OPTIONAL, DependScope::TILING);
        Input("b").ParamType(OPTIONAL).DataType({ge::DT_UINT8});
        Input("bias").ParamType(OPTIONAL).DataType({ge::DT_UINT8});
        Output("out").ParamType(REQUIRED).DataType({ge::DT_UINT8});
        for (const char* each : {"kind", "blocks", "option0", "option1", "option2", "option3"}) {
            Attr(each).AttrType(OPTIONAL).Int(0);
        }
        AICore().AddConfig("ascend910b").AddConfig("ascend950");
    }
};

OP_ADD(Probe);

}  // namespace ops
