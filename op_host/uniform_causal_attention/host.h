// The host functions of UniformCausalAttention.
#pragma once

#include "../../op_kernel/uniform_causal_attention/uniform_causal_attention_tiling.h"
#include "../common/input_data.h"
#include "exe_graph/runtime/infer_datatype_context.h"
#include "exe_graph/runtime/infer_shape_context.h"
#include "exe_graph/runtime/tiling_context.h"

namespace aa {
namespace uniform_causal_attention {

// In the order of the OpDef.
enum Input : uint8_t { kFeatures, kState, kStep, kSelectedBeams, kInputCount };
enum Output : uint8_t { kOut, kNewState };
enum Attribute : uint8_t { kInputScale, kInputZeroPoint, kOutputScale, kOutputZeroPoint };

bool check_arguments(const gert::TilingContext& context, RunningMeanProblem& problem);
bool check_values(const RunningMeanProblem& problem, const InputData& data);

ge::graphStatus infer_shape(gert::InferShapeContext* context);
ge::graphStatus infer_dtype(gert::InferDataTypeContext* context);
ge::graphStatus tile(gert::TilingContext* context);

}  // namespace uniform_causal_attention
}  // namespace aa
