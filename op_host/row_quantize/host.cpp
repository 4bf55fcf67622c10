#include "host.h"

#include "../../op_kernel/row_quantize/row_quantize_tiling.h"
#include "../common/row_tiles.h"
#include "../common/tensors.h"

namespace aa {
namespace row_quantize {

bool check_arguments(const gert::TilingContext& context, QuantizeProblem& problem) {
    const gert::Shape& x = *shape_of(context, kX);
    if (!check_has_axes("x", x)) return false;
    problem = {without_last_axis(x).GetShapeSize(), last_dim(x), element_of(context.GetInputDesc(kX))};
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
    if (context->SetOutputDataType(kY, ge::DT_INT8) != ge::GRAPH_SUCCESS) return ge::GRAPH_FAILED;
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
    *tiling = {problem.rows, problem.width, static_cast<int32_t>(rows), static_cast<int32_t>(columns), problem.input};
    return plan.launch(std::min(plan.vectors(), divide_up(problem.rows, rows)), 0);
}

}  // namespace row_quantize
}  // namespace aa
