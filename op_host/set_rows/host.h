// The host functions of SetRows.
#pragma once

#include "../../op_kernel/set_rows/set_rows_problem.h"
#include "../common/input_data.h"
#include "exe_graph/runtime/infer_datatype_context.h"
#include "exe_graph/runtime/infer_shape_context.h"
#include "exe_graph/runtime/tiling_context.h"

namespace aa {
namespace set_rows {

// In the order of the OpDef.
enum Input : uint8_t { kDst, kIndices, kRows, kScales, kInputCount };
enum Output : uint8_t { kDstOut, kScalesOut };
enum Attribute : uint8_t { kDstPageStride, kScalesPageStride, kPairs };

bool check_arguments(const gert::TilingContext& context, SetRowsProblem& problem);
bool check_values(const SetRowsProblem& problem, const InputData& data);

ge::graphStatus infer_shape(gert::InferShapeContext* context);
ge::graphStatus infer_dtype(gert::InferDataTypeContext* context);
ge::graphStatus tile(gert::TilingContext* context);

}  // namespace set_rows
}  // namespace aa
