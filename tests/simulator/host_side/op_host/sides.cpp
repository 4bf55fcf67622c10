// An operator with the habits of outside ones: its two kinds of core compile apart, and its cache may be strided.
#include "../op_kernel/sides_tiling.h"
#include "register/op_def_registry.h"

namespace {

ge::graphStatus tile(gert::TilingContext* context) {
    auto* tiling = context->GetTilingData<SidesTiling>();
    tiling->habit = static_cast<Habit>(*context->GetAttrs()->GetInt(0));
    tiling->page_stride = *context->GetAttrs()->GetInt(1);
    context->GetWorkspaceSizes(1)[0] = 0;
    return context->SetBlockDim(1);
}

}  // namespace

namespace ops {

class Sides : public OpDef {
public:
    explicit Sides(const char* name) : OpDef(name) {
        Input("cache").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).IgnoreContiguous();
        Output("marks").ParamType(REQUIRED).DataType({ge::DT_INT32});
        Output("cache").ParamType(REQUIRED).DataType({ge::DT_FLOAT});
        Attr("habit").AttrType(REQUIRED).Int();
        Attr("stride").AttrType(REQUIRED).Int();
        AICore().SetTiling(tile).AddConfig("ascend910b");
    }
};

OP_ADD(Sides);

}  // namespace ops
