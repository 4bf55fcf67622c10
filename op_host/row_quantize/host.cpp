#include "host.h"

#include "../../op_kernel/row_quantize/row_quantize_tiling.h"
#include "../common/row_tiles.h"
#include "../common/tensors.h"

namespace aa {
namespace row_quantize {
namespace {

// A graph from before the attribute lacks it.
int64_t dtype_asked_for(const gert::RuntimeAttrs& attributes) {
    const int64_t* dtype = attributes.GetInt(kDtype);
    return dtype == nullptr ? static_cast<int64_t>(ge::DT_INT8) : *dtype;
}

}  // namespace

bool check_arguments(const gert::TilingContext& context, QuantizeProblem& problem) {
    const gert::Shape& x = *shape_of(context, kX);
    if (!check_has_axes("x", x)) return false;
    problem = {without_last_axis(x).GetShapeSize(), last_dim(x), element_of(context.GetInputDesc(kX)),
               element_of(context.GetOutputDesc(kY))};
    const int64_t dtype = dtype_asked_for(*context.GetAttrs());
    if (element_of(dtype) != problem.output) return refuse("dtype is CANN's type ", dtype, "; allowed: that of y");
    return check_range("x's last axis", problem.width, 0, INT32_MAX / kFloatBytes) &&
           check_output(context, kY, "y", x) && check_output(context, kScale, "scale", without_last_axis(x));
}

ge::graphStatus infer_shape(gert::InferShapeContext* context) {
    const gert::Shape& x = *context->GetInputShape(kX);
    if (!check_has_axes("x", x)) return ge::GRAPH_FAILED;
    *context->GetOutputShape(kY) = x;
    *context->GetOutputShape(kScale) = without_last_axis(x);
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context) {
    const int64_t dtype = dtype_asked_for(*context->GetAttrs());
    if (dtype != ge::DT_INT8 && dtype != ge::DT_FLOAT8_E4M3FN) {
        refuse("dtype is CANN's type ", dtype, "; allowed: int8, float8_e4m3fn");
        return ge::GRAPH_FAILED;
    }
    if (context->SetOutputDataType(kY, static_cast<ge::DataType>(dtype)) != ge::GRAPH_SUCCESS) return ge::GRAPH_FAILED;
    return context->SetOutputDataType(kScale, ge::DT_FLOAT);
}

ge::graphStatus tile(gert::TilingContext* context) {
    QuantizeProblem problem{};
    auto* tiling = context->GetTilingData<RowQuantizeTiling>();
    if (tiling == nullptr || !check_arguments(*context, problem)) return ge::GRAPH_FAILED;
    LaunchPlan plan(*context);
    const int64_t columns = tile_columns(problem.width, kMaxTileColumns);
    const int64_t rows =
        std::max<int64_t>(std::min(kTileElements / columns, divide_up(problem.rows, plan.vectors())), 1);
    *tiling = {problem.rows, problem.width, static_cast<int32_t>(rows), static_cast<int32_t>(columns),
               quantised_types(problem.input, problem.output)};
    return plan.launch(std::min(plan.vectors(), divide_up(problem.rows, rows)), 0);
}

}  // namespace row_quantize
}  // namespace aa
