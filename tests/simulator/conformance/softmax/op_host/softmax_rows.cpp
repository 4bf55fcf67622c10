// Softmax over the rows of x, which is [2, rows, columns]. The flash forms take its halves as two steps.
#include "../op_kernel/rows_tiling.h"
#include "register/op_def_registry.h"
#include "tiling/tiling_api.h"

namespace {

ge::graphStatus tile(gert::TilingContext* context) {
    const gert::Shape& x = context->GetInputShape(0)->GetStorageShape();
    const ge::Shape shape({x.GetDim(1), x.GetDim(2)});
    const uint32_t element = ge::GetSizeByDataType(context->GetInputDesc(0)->GetDataType());
    auto* tiling = context->GetTilingData<RowsTiling>();
    tiling->form = static_cast<Form>(*context->GetAttrs()->GetInt(0));
    tiling->width = *context->GetAttrs()->GetInt(1);
    const bool is_compact = tiling->form == Form::kCompactFlash;
    tiling->space_bytes = tiling->form < Form::kFlash
                              ? AscendC::GetSoftMaxMinTmpSize(shape, element, false)
                              : AscendC::GetSoftMaxFlashV2MinTmpSize(shape, element, element, true, false, is_compact);
    AscendC::SoftMaxTilingFunc(shape, element, tiling->space_bytes, tiling->library);
    context->GetWorkspaceSizes(1)[0] = 0;
    return context->SetBlockDim(1);
}

}  // namespace

namespace ops {

class SoftmaxRows : public OpDef {
public:
    explicit SoftmaxRows(const char* name) : OpDef(name) {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT16, ge::DT_FLOAT});
        Input("statistics").ParamType(REQUIRED).DataType({ge::DT_FLOAT16, ge::DT_FLOAT});
        Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT16, ge::DT_FLOAT});
        Output("statistics").ParamType(REQUIRED).DataType({ge::DT_FLOAT16, ge::DT_FLOAT});
        Attr("form").AttrType(REQUIRED).Int();
        Attr("width").AttrType(REQUIRED).Int();
        AICore().SetTiling(tile).AddConfig("ascend910b").AddConfig("ascend950");
    }
};

OP_ADD(SoftmaxRows);

}  // namespace ops
