#include "host.h"

#include "../common/row_tiles.h"
#include "../common/tensors.h"

namespace aa {
namespace uniform_causal_attention {
namespace {

// A scale of 0 stands for none. Floating features get 1, which changes nothing.
bool check_scale(const char* name, float given, bool quantised, float& scale) {
    scale = quantised ? given : 1.0F;
    if (!quantised) return given == 0 || refuse(name, " is ", given, "; allowed: only with uint8 features");
    if (given == 0) return refuse(name, " is None or 0; allowed with uint8 features: a positive, finite fp32 number");
    return (given > 0 && std::isnormal(given)) ||
           refuse(name, " is ", given, "; allowed: a positive, finite fp32 number");
}

bool check_zero_point(const char* name, int64_t given, bool quantised, float& zero_point) {
    zero_point = static_cast<float>(given);
    if (quantised) return check_range(name, given, 0, UINT8_MAX);
    return given == 0 || refuse(name, " is ", given, "; allowed: only with uint8 features");
}

bool check_shapes(const gert::TilingContext& context) {
    const gert::Shape& features = *shape_of(context, kFeatures);
    const gert::Shape& state = *shape_of(context, kState);
    const gert::Shape& step = *shape_of(context, kStep);
    if (state.GetDimNum() != 2) return refuse("state has shape ", state, "; allowed: [beam_size, feature_size]");
    if (!check_has_axes("features", features)) return false;
    if (last_dim(features) != state.GetDim(1) || without_last_axis(features).GetShapeSize() != state.GetDim(0)) {
        return refuse("features has shape ", features, "; allowed: ", state.GetDim(0), " beams of ", state.GetDim(1),
                      " features, with the features on the last axis");
    }
    if (step.GetShapeSize() != 1) return refuse("step has shape ", step, "; allowed: one element");
    return check_shape("selected_beams", shape_of(context, kSelectedBeams), without_last_axis(state)) &&
           check_output(context, kOut, "out", features) && check_output(context, kNewState, "new_state", state);
}

}  // namespace

bool check_arguments(const gert::TilingContext& context, RunningMeanProblem& problem) {
    if (!check_shapes(context)) return false;
    const ge::DataType dtype = context.GetInputDesc(kFeatures)->GetDataType();
    const bool quantised = dtype == ge::DT_UINT8;
    problem.beams = shape_of(context, kState)->GetDim(0);
    problem.width = shape_of(context, kState)->GetDim(1);
    problem.element = quantised ? Element::kUint8 : element_of(dtype);
    const gert::RuntimeAttrs& given = *context.GetAttrs();
    return check_scale("input_scale", *given.GetFloat(kInputScale), quantised, problem.input_scale) &&
           check_scale("output_scale", *given.GetFloat(kOutputScale), quantised, problem.output_scale) &&
           check_zero_point("input_zero_point", *given.GetInt(kInputZeroPoint), quantised, problem.input_zero_point) &&
           check_zero_point("output_zero_point", *given.GetInt(kOutputZeroPoint), quantised, problem.output_zero_point);
}

bool check_values(const RunningMeanProblem& problem, const InputData& data) {
    const int32_t* selected_beams = data.integers(kSelectedBeams);
    for (int64_t beam = 0; beam < problem.beams; ++beam) {
        if (selected_beams[beam] < 0 || selected_beams[beam] >= problem.beams) {
            return refuse("selected_beams[", beam, "] is ", selected_beams[beam], "; allowed: 0..", problem.beams - 1);
        }
    }
    constexpr int64_t kLastStep = 1 << 24;  // fp32 counts no further.
    return check_range("step", *data.integers(kStep), 1, kLastStep);
}

ge::graphStatus infer_shape(gert::InferShapeContext* context) {
    *context->GetOutputShape(kOut) = *context->GetInputShape(kFeatures);
    *context->GetOutputShape(kNewState) = *context->GetInputShape(kState);
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context) {
    if (context->SetOutputDataType(kNewState, ge::DT_FLOAT) != ge::GRAPH_SUCCESS) return ge::GRAPH_FAILED;
    return context->SetOutputDataType(kOut, context->GetInputDataType(kFeatures));
}

ge::graphStatus tile(gert::TilingContext* context) {
    auto* tiling = context->GetTilingData<UniformCausalAttentionTiling>();
    if (tiling == nullptr || !check_arguments(*context, tiling->problem)) return ge::GRAPH_FAILED;
    const RunningMeanProblem& problem = tiling->problem;
    const int64_t columns = tile_columns(problem.width, kTileElements);
    tiling->tile_columns = static_cast<int32_t>(columns);
    tiling->tile_rows = static_cast<int32_t>(kTileElements / columns);
    const int64_t tiles = divide_up(problem.beams, tiling->tile_rows) * divide_up(problem.width, columns);
    LaunchPlan plan(*context);
    return plan.launch(std::min(plan.vectors(), tiles), 0);
}

}  // namespace uniform_causal_attention
}  // namespace aa
