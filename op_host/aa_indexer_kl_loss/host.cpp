#include "host.h"

#include "../common/attention.h"
#include "../common/kl_plan.h"
#include "../common/tensors.h"

namespace aa {
namespace aa_indexer_kl_loss {
namespace {

// The checks refuse a tensor of another rank.
int64_t heads_of(const gert::Shape& keys) {
    return keys.GetDimNum() >= 2 ? last_dim(without_last_axis(keys)) : ge::UNKNOWN_DIM;
}

}  // namespace

bool check_arguments(const gert::TilingContext& context, KlProblem& problem) {
    if (!check_shared_arguments(context, kSparseIndices, problem)) return false;
    const StatisticsShapes shapes(context, kSparseIndices, problem);
    const int64_t heads = problem.selections * problem.key_heads * problem.heads_per_group;
    problem.has_sinks = shape_of(context, kSinks) != nullptr;
    problem.has_lse = shape_of(context, kSoftmaxLse) != nullptr;
    problem.return_statistics = *context.GetAttrs()->GetBool(kReturnStatistics);
    if (problem.has_sinks != 0 && problem.has_lse != 0) {
        return refuse(
            "sinks is given with softmax_max and softmax_sum; allowed: one or the other, as those include it");
    }
    return check_shape("sinks", shape_of(context, kSinks), gert::Shape({heads}), ", one for each query head") &&
           check_shape("softmax_max", shape_of(context, kSoftmaxLse), shapes.lse, ", as attention returns it") &&
           check_output(context, kLoss, "loss", shapes.by_row) &&
           (problem.return_statistics == 0 ||
            (check_output(context, kTargetSum, "target_sum", shapes.by_selection) &&
             check_output(context, kIndexLse, "index_lse", shapes.by_selection) &&
             check_output(context, kTarget, "target", shapes.target) &&
             check_output(context, kAttentionLse, "attention_lse", shapes.attention_lse())));
}

bool check_values(const KlProblem& problem, const InputData& data) {
    return check_shared_values(problem, kSparseIndices, data);
}

ge::graphStatus infer_shape(gert::InferShapeContext* context) {
    const gert::RuntimeAttrs& attributes = *context->GetAttrs();
    gert::Shape query;
    if (!infer_query(attributes.GetStr(kLayoutQuery), attributes.GetStr(kLayoutKv), *context->GetInputShape(kQuery),
                     query)) {
        return ge::GRAPH_FAILED;
    }
    const gert::Shape* picks = context->GetOptionalInputShape(kSparseIndices);
    const StatisticsShapes shapes(query, heads_of(*context->GetInputShape(kKey)),
                                  heads_of(*context->GetInputShape(kIndexKey)), picks);
    const gert::Shape nothing({0});
    const bool returns = *attributes.GetBool(kReturnStatistics);
    *context->GetOutputShape(kLoss) = shapes.by_row;
    *context->GetOutputShape(kTargetSum) = returns ? shapes.by_selection : nothing;
    *context->GetOutputShape(kIndexLse) = returns ? shapes.by_selection : nothing;
    *context->GetOutputShape(kTarget) = returns ? shapes.target : nothing;
    *context->GetOutputShape(kAttentionLse) = returns && picks == nullptr ? shapes.lse : nothing;
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context) {
    for (size_t output = kLoss; output <= kAttentionLse; ++output) context->SetOutputDataType(output, ge::DT_FLOAT);
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus tile(gert::TilingContext* context) {
    KlProblem problem{};
    return check_arguments(*context, problem) ? kl::tile(*context, problem, Direction::kLoss) : ge::GRAPH_FAILED;
}

}  // namespace aa_indexer_kl_loss
}  // namespace aa
