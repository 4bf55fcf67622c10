// The host functions of RowQuantize.
#pragma once

#include "../common/input_data.h"
#include "exe_graph/runtime/infer_datatype_context.h"
#include "exe_graph/runtime/infer_shape_context.h"
#include "exe_graph/runtime/tiling_context.h"
#include "problem.h"

namespace aa {
namespace row_quantize {

// In the order of the OpDef.
enum Input : uint8_t { kX, kInputCount };
enum Output : uint8_t { kY, kScale };
enum Attribute : uint8_t { kDtype };

bool check_arguments(const gert::TilingContext& context, QuantizeProblem& problem);
inline bool check_values(const QuantizeProblem&, const InputData&) { return true; }

ge::graphStatus infer_shape(gert::InferShapeContext* context);
ge::graphStatus infer_dtype(gert::InferDataTypeContext* context);
ge::graphStatus tile(gert::TilingContext* context);

}  // namespace row_quantize
}  // namespace aa
