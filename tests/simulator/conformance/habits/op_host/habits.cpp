#include "register/op_def_registry.h"

namespace {

ge::graphStatus tile(gert::TilingContext* context) {
    *context->GetTilingData<int32_t>() = static_cast<int32_t>(*context->GetAttrs()->GetInt(0));
    context->GetWorkspaceSizes(1)[0] = 0;
    return context->SetBlockDim(1);
}

}  // namespace

namespace ops {

class Habits : public OpDef {
public:
    explicit Habits(const char* name) : OpDef(name) {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT});
        Output("y").ParamType(DYNAMIC).DataType({ge::DT_FLOAT});
        Attr("habit").AttrType(OPTIONAL).Int(0);
        AICore().SetTiling(tile).AddConfig("ascend910b");
    }
};
OP_ADD(Habits);

}  // namespace ops
