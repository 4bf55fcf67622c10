// The host functions of W8a8Linear.
#pragma once

#include "../common/input_data.h"
#include "exe_graph/runtime/infer_datatype_context.h"
#include "exe_graph/runtime/infer_shape_context.h"
#include "exe_graph/runtime/tiling_context.h"
#include "problem.h"

namespace aa {
namespace w8a8_linear {

// In the order of the OpDef.
enum Input : uint8_t { kX, kWeight, kBias, kAlphas, kXScale, kInputCount };
enum Output : uint8_t { kY };
enum Attribute : uint8_t { kAlpha, kBeta, kOutDtype };

bool check_arguments(const gert::TilingContext& context, LinearProblem& problem);
inline bool check_values(const LinearProblem&, const InputData&) { return true; }

ge::graphStatus infer_shape(gert::InferShapeContext* context);
ge::graphStatus infer_dtype(gert::InferDataTypeContext* context);
ge::graphStatus tile(gert::TilingContext* context);

}  // namespace w8a8_linear
}  // namespace aa
