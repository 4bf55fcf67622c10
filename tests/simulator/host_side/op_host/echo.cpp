// Hands what it is given to its kernel, through tiling structs that are declared by macros.
#include <algorithm>

#include "../op_kernel/echo_key.h"
#include "log/log.h"
#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"

namespace optiling {

constexpr size_t kListSize = 3;

BEGIN_TILING_DATA_DEF(Lengths)
TILING_DATA_FIELD_DEF(uint8_t, sizes)
TILING_DATA_FIELD_DEF(int64_t, bias)
TILING_DATA_FIELD_DEF(uint8_t, tensors)
END_TILING_DATA_DEF

BEGIN_TILING_DATA_DEF(Lists)
TILING_DATA_FIELD_DEF(uint8_t, switches)
TILING_DATA_FIELD_DEF_STRUCT(Lengths, lengths)
TILING_DATA_FIELD_DEF(float, last_scale)
TILING_DATA_FIELD_DEF_ARR(int64_t, kListSize, sizes)
END_TILING_DATA_DEF

BEGIN_TILING_DATA_DEF(EchoTiling)
TILING_DATA_FIELD_DEF(int16_t, before)
TILING_DATA_FIELD_DEF_STRUCT(Lists, lists)
TILING_DATA_FIELD_DEF(int16_t, after)
END_TILING_DATA_DEF

REGISTER_TILING_DATA_CLASS(Echo, EchoTiling)

namespace {

ge::graphStatus read_lists(const gert::TilingContext* context, Lists& lists) {
    const auto* sizes = context->GetAttrs()->GetListInt(0);
    const auto* scales = context->GetAttrs()->GetListFloat(1);
    const auto* switches = context->GetAttrs()->GetAttrPointer<gert::TypedContinuousVector<bool>>(2);
    OP_CHECK_IF(sizes->GetSize() > kListSize, OP_LOGE(context, "%zu sizes are too many", sizes->GetSize()),
                return ge::GRAPH_FAILED);
    if (scales->GetSize() == 0) {
        OP_LOGE_FOR_INVALID_LISTSIZE("Echo", "scales", "0", "at least 1");
        return ge::GRAPH_PARAM_INVALID;
    }
    std::copy_n(sizes->GetData(), sizes->GetSize(), lists.get_sizes());
    lists.lengths.set_sizes(sizes->GetSize());
    lists.set_last_scale(scales->GetData()[scales->GetSize() - 1]);
    for (size_t i = 0; i < switches->GetSize(); ++i) {
        if (switches->GetData()[i]) lists.set_switches(lists.get_switches() | 1U << i);
    }
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus tile(gert::TilingContext* context) {
    OP_LOGW(context, "a warning is no part of an error");
    const gert::CompileTimeTensorDesc* first = context->GetDynamicInputDesc(0, 0);
    OP_CHECK_NULL_WITH_CONTEXT(context, first);
    EchoTiling tiling;
    if (read_lists(context, tiling.lists) != ge::GRAPH_SUCCESS) {
        REPORT_INNER_ERR_MSG("EZ9999", "%s cannot use its lists", context->GetNodeType());
        return ge::GRAPH_FAILED;
    }
    size_t tensors = 0;
    while (context->GetDynamicInputShape(0, tensors) != nullptr) ++tensors;
    tiling.lists.lengths.set_tensors(tensors);
    const bool has_bias = context->GetOptionalInputShape(1) != nullptr;
    // GetInputShape counts every tensor of a list.
    tiling.lists.lengths.set_bias(has_bias ? context->GetInputShape(tensors)->GetStorageShape().GetDim(0) : -1);
    tiling.set_before(-2);
    tiling.set_after(-3);
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
    context->SetTilingKey(GET_TPL_TILING_KEY(first->GetDataType(), *context->GetAttrs()->GetInt(3), has_bias));
    context->GetWorkspaceSizes(1)[0] = 0;
    return context->SetBlockDim(1);
}

}  // namespace
}  // namespace optiling

namespace ops {

class Echo : public OpDef {
public:
    explicit Echo(const char* name) : OpDef(name) {
        Input("xs").ParamType(DYNAMIC).DataType({ge::DT_FLOAT16, ge::DT_FLOAT});
        Input("bias").ParamType(OPTIONAL).DataTypeList({ge::DT_FLOAT});
        Output("facts").ParamType(REQUIRED).DataTypeList({ge::DT_FLOAT});
        Attr("sizes").AttrType(OPTIONAL).ListInt({8, 9});
        Attr("scales").AttrType(OPTIONAL).ListFloat({1.5F});
        Attr("switches").AttrType(OPTIONAL).ListBool({false, true});
        Attr("gain").AttrType(OPTIONAL).Int(4);
        AICore().SetTiling(optiling::tile).AddConfig("ascend910b");
    }
};

OP_ADD(Echo);

}  // namespace ops
