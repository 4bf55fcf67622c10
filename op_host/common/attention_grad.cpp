#include "attention_grad.h"

#include "../../op_kernel/common/attention_grad/tiling.h"
#include "key_sums_plan.h"
#include "tensors.h"

namespace aa {
namespace attention_grad {
namespace {

enum : uint8_t { kQuery, kKey };

int64_t most_keys(const IndexedProblem& forward) {
    const JoinedKeys& joined = forward.joined;
    const int64_t window = std::min(forward.window.before + forward.window.after + 1, forward.sequences.key_rows);
    const int64_t own = forward.sparse_count == kNotListed ? window : forward.sparse_count * forward.sparse_block_size;
    const int64_t entries = joined.listed_entries == kNotListed ? joined.max_entries : joined.listed_entries;
    return std::max<int64_t>(own + entries, 1);
}

Slots take_slots(gradients::WorkspacePlan& workspace, int64_t count, int64_t bytes) {
    const int64_t each = gradients::WorkspacePlan::in_lines(bytes);
    return {workspace.take(count * each), each};
}

}  // namespace

bool check_results(const gert::TilingContext& context, size_t out_grad, AttentionGradProblem& problem) {
    const IndexedProblem& forward = problem.forward;
    const gert::Shape& query = *shape_of(context, kQuery);
    const gert::Shape& key = *shape_of(context, kKey);
    const gert::Shape heads = without_last_axis(query);
    problem.has_lse_grad = shape_of(context, out_grad + 3) != nullptr;
    problem.key_rows = without_last_axis(key).GetShapeSize();
    problem.entry_rows = forward.joined.sequences.batch * forward.joined.sequences.key_rows;
    problem.depth = static_cast<int32_t>(forward.head_dim + forward.rope_dim);
    problem.token_width = problem.depth + static_cast<int32_t>(problem.value_is_key != 0 ? 0 : forward.head_dim);
    problem.most_keys = most_keys(forward);
    return check_shape("out_grad", shape_of(context, out_grad), query, ", as the query has") &&
           check_shape("out", shape_of(context, out_grad + 1), query, ", as the query has") &&
           check_shape("softmax_lse", shape_of(context, out_grad + 2), heads, ", one for each query head") &&
           check_shape("lse_grad", shape_of(context, out_grad + 3), heads, ", one for each query head") &&
           check_range("the number of keys over all requests and key heads", problem.key_rows + problem.entry_rows, 0,
                       INT32_MAX);
}

bool check_outputs(const gert::TilingContext& context, Gradients gradients) {
    size_t output = 0;
    for (const Gradient& gradient : gradients) {
        const gert::Shape* input = shape_of(context, gradient.input);
        if (input != nullptr && !check_output(context, output, gradient.name, *input)) return false;
        ++output;
    }
    return check_output(context, output, "delta", without_last_axis(*shape_of(context, kQuery)));
}

ge::graphStatus infer_shapes(gert::InferShapeContext& context, Gradients gradients, Layout layout) {
    size_t output = 0;
    for (const Gradient& gradient : gradients) {
        const gert::Shape* input = context.GetOptionalInputShape(gradient.input);
        *context.GetOutputShape(output++) = input == nullptr ? gert::Shape({0}) : with_known_rank(*input, layout);
    }
    *context.GetOutputShape(output) = without_last_axis(*context.GetOutputShape(kQuery));
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus infer_dtypes(gert::InferDataTypeContext& context, size_t delta) {
    for (size_t output = 0; output < delta; ++output)
        context.SetOutputDataType(output, context.GetInputDataType(kQuery));
    return context.SetOutputDataType(delta, ge::DT_FLOAT);
}

ge::graphStatus tile(gert::TilingContext& context,
                     bool (*check_arguments)(const gert::TilingContext&, AttentionGradProblem&)) {
    constexpr int64_t kNarrowBytes = 2;
    constexpr int64_t kFractalSide = 16;
    constexpr int64_t kKeysForACube = 1024;  // Whose sums are worth a core, even if it has no row.
    auto* tiling = context.GetTilingData<AttentionGradTiling>();
    if (tiling == nullptr || !check_arguments(context, tiling->problem)) return ge::GRAPH_FAILED;
    const AttentionGradProblem& problem = tiling->problem;
    const IndexedProblem& forward = problem.forward;
    WorkShape& work = tiling->work = WorkShape();
    work.sequences = forward.sequences;
    work.window = forward.window;
    work.key_heads = forward.key_heads;
    work.total_rows = total_query_rows(forward.sequences);
    work.max_keys = kMaxKeysPerRequest;
    tiling->lanes = static_cast<int32_t>(divide_up(forward.heads_per_group, kFractalSide) * kFractalSide);
    tiling->list_shift = __builtin_ctzll(forward.sparse_block_size);

    LaunchPlan plan(context);
    gradients::KeySumsTiling& sums = tiling->sums = gradients::KeySumsTiling();
    sums.rows = problem.key_rows + problem.entry_rows;
    sums.width = problem.token_width;
    sums.parcel_rows = kHalfKeys;
    sums.parcel_element = forward.element;
    sums.ordered = problem.deterministic;
    const int64_t blocks = work.total_rows * work.key_heads;
    const int64_t cubes = std::min(plan.cubes(), std::max({blocks, sums.rows / kKeysForACube, int64_t{1}}));
    const int64_t workers = cubes * kWorkersPerCube;
    tiling->ordered_rounds = sums.ordered * divide_up(blocks, cubes) * divide_up(problem.most_keys, kStepKeys);

    UbPlan ub;
    tiling->staging = ub.take(int64_t{4} * kStagingBytes);
    tiling->gathering = ub.take(int64_t{2} * kGatherBytes);
    tiling->list = ub.take(kFloatBytes * kHalfKeys);
    tiling->targets = ub.take(kFloatBytes * kGatherSlots * kHalfKeys);
    gradients::WorkspacePlan workspace;
    gradients::plan_key_sums(sums, workers, ub, workspace);
    if (!ub.fits(plan.ub_bytes())) {
        refuse("the kernel does not fit this chip's ", plan.ub_bytes(), " bytes of UB");
        return ge::GRAPH_FAILED;
    }
    const int64_t two_matrices = int64_t{2} * kHalfKeys * tiling->lanes;
    tiling->gathered = take_slots(workspace, workers * kGatherSlots, kNarrowBytes * kHalfKeys * problem.token_width);
    tiling->scores = take_slots(workspace, workers * kSlots, kFloatBytes * two_matrices);
    tiling->weights = take_slots(workspace, workers * kSlots, kNarrowBytes * two_matrices);
    tiling->query_sums = take_slots(workspace, cubes * kSlots, kFloatBytes * forward.heads_per_group * problem.depth);
    plan.start_cores_together();
    return plan.launch(cubes, workspace.bytes());
}

}  // namespace attention_grad
}  // namespace aa
