#include "host.h"

#include "../../op_kernel/w8a8_linear/w8a8_linear_tiling.h"
#include "../common/launch_plan.h"
#include "../common/tensors.h"

namespace aa {
namespace w8a8_linear {
namespace {

constexpr int64_t kMaxInFeatures = INT32_MAX / (128 * 128);  // So that the product cannot overflow.
constexpr int64_t kMaxOutFeatures = INT32_MAX / kFloatBytes;

bool check_ranks(const gert::Shape& x, const gert::Shape& weight) {
    if (weight.GetDimNum() == 2 || has_unknown_rank(weight)) return check_has_axes("x", x);
    return refuse("weight has shape ", weight, "; allowed: two axes, [out, in]");
}

gert::Shape output_shape(gert::Shape x, const gert::Shape& weight) {
    if (!has_unknown_rank(x))
        x.SetDim(x.GetDimNum() - 1, has_unknown_rank(weight) ? ge::UNKNOWN_DIM : weight.GetDim(0));
    return x;
}

}  // namespace

bool check_arguments(const gert::TilingContext& context, LinearProblem& problem) {
    const gert::Shape& x = *shape_of(context, kX);
    const gert::Shape& weight = *shape_of(context, kWeight);
    if (!check_ranks(x, weight)) return false;
    problem = {without_last_axis(x).GetShapeSize(),
               last_dim(x),
               weight.GetDim(0),
               element_of(context.GetOptionalInputDesc(kBias)),
               element_of(context.GetOptionalInputDesc(kAlphas)),
               element_of(context.GetOptionalInputDesc(kXScale)),
               element_of(context.GetOutputDesc(0)),
               *context.GetAttrs()->GetFloat(kAlpha),
               *context.GetAttrs()->GetFloat(kBeta)};
    if (problem.bias == Element::kInt32 && problem.beta != 1.0F) {
        return refuse("beta is ", problem.beta, "; allowed with an int32 bias, which is added to the product: 1");
    }
    const gert::Shape per_output({problem.out_features});
    return check_shape("weight", &weight, gert::Shape({problem.out_features, problem.in_features}),
                       ", to match x's last axis") &&
           check_range("x's last axis", problem.in_features, 0, kMaxInFeatures) &&
           check_range("weight's first axis", problem.out_features, 0, kMaxOutFeatures) &&
           check_shape("bias", shape_of(context, kBias), per_output, ", one for each output") &&
           check_shape("alpha", shape_of(context, kAlphas), per_output, ", one for each output") &&
           check_shape("x_scale", shape_of(context, kXScale), without_last_axis(x), ", one for each row") &&
           check_finite("alpha", problem.alpha) && check_finite("beta", problem.beta) &&
           check_output(context, 0, "y", output_shape(x, weight));
}

ge::graphStatus infer_shape(gert::InferShapeContext* context) {
    const gert::Shape& x = *context->GetInputShape(kX);
    const gert::Shape& weight = *context->GetInputShape(kWeight);
    if (!check_ranks(x, weight)) return ge::GRAPH_FAILED;
    *context->GetOutputShape(0) = output_shape(x, weight);
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context) { return set_out_dtype(*context, kOutDtype); }

ge::graphStatus tile(gert::TilingContext* context) {
    LinearProblem problem{};
    auto* tiling = context->GetTilingData<W8a8LinearTiling>();
    if (tiling == nullptr || !check_arguments(*context, problem)) return ge::GRAPH_FAILED;
    *tiling = {problem.rows,    problem.in_features, problem.out_features, problem.bias, problem.alphas,
               problem.x_scale, problem.output,      problem.alpha,        problem.beta};
    LaunchPlan plan(*context);
    const int64_t cubes =
        std::min(plan.cubes(), divide_up(problem.rows, kTileSide) * divide_up(problem.out_features, kTileSide));
    return plan.launch(cubes, cubes * kRingDepth * kTileSide * kTileSide * kFloatBytes);
}

}  // namespace w8a8_linear
}  // namespace aa
