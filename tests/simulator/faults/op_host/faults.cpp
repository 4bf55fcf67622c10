// An operator whose attributes choose a small faulty kernel, or that kernel with its fault mended.
#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(FaultsTiling)
TILING_DATA_FIELD_DEF(uint8_t, faulty)
TILING_DATA_FIELD_DEF(int64_t, kernel)
END_TILING_DATA_DEF
REGISTER_TILING_DATA_CLASS(Faults, FaultsTiling)

ge::graphStatus tile(gert::TilingContext* context) {
    FaultsTiling tiling;
    tiling.set_kernel(*context->GetAttrs()->GetInt(0));
    tiling.set_faulty(*context->GetAttrs()->GetBool(1));
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
    context->GetWorkspaceSizes(1)[0] = (16 << 20) + 4096;
    return context->SetBlockDim(1);
}

}  // namespace optiling

namespace ops {

class Faults : public OpDef {
public:
    explicit Faults(const char* name) : OpDef(name) {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        Input("absent").ParamType(OPTIONAL).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        Output("y").ParamType(REQUIRED).Follow("x");
        Attr("kernel").AttrType(REQUIRED).Int();
        Attr("faulty").AttrType(OPTIONAL).Bool(true);
        AICore().SetTiling(optiling::tile).AddConfig("ascend910b").AddConfig("ascend950");
    }
};

OP_ADD(Faults);

}  // namespace ops
