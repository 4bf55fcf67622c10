// The host functions of AaSetPackedRows.
#pragma once

#include "../../op_kernel/aa_set_packed_rows/aa_set_packed_rows_tiling.h"
#include "../common/input_data.h"
#include "exe_graph/runtime/infer_datatype_context.h"
#include "exe_graph/runtime/infer_shape_context.h"
#include "exe_graph/runtime/tiling_context.h"

namespace aa {
namespace aa_set_packed_rows {

// In the order of the OpDef.
enum Input : uint8_t { kDst, kIndices, kRows, kRope, kInputCount };
enum Output : uint8_t { kDstOut };
enum Attribute : uint8_t { kDstPageStride, kPairs };

bool check_arguments(const gert::TilingContext& context, PackedRowsProblem& problem);
bool check_values(const PackedRowsProblem& problem, const InputData& data);

ge::graphStatus infer_shape(gert::InferShapeContext* context);
ge::graphStatus infer_dtype(gert::InferDataTypeContext* context);
ge::graphStatus tile(gert::TilingContext* context);

}  // namespace aa_set_packed_rows
}  // namespace aa
