#include "host.h"

#include "../common/kl_plan.h"
#include "../common/tensors.h"

namespace aa {
namespace aa_indexer_kl_loss_grad {

bool check_arguments(const gert::TilingContext& context, KlProblem& problem) {
    if (!check_shared_arguments(context, kSparseIndices, problem)) return false;
    const StatisticsShapes shapes(context, kSparseIndices, problem);
    const char* const reason = ", as the loss returns it";
    return check_shape("d_loss", shape_of(context, kDLoss), shapes.by_row, ", one for each row") &&
           check_shape("target_sum", shape_of(context, kTargetSum), shapes.by_selection, reason) &&
           check_shape("index_lse", shape_of(context, kIndexLse), shapes.by_selection, reason) &&
           check_shape("target", shape_of(context, kTarget), shapes.target, reason) &&
           check_shape("attention_lse", shape_of(context, kAttentionLse), shapes.attention_lse(), reason) &&
           check_output(context, kDIndexQuery, "d_index_query", *shape_of(context, kIndexQuery)) &&
           check_output(context, kDIndexKey, "d_index_key", *shape_of(context, kIndexKey)) &&
           check_output(context, kDWeights, "d_weights", *shape_of(context, kWeights));
}

bool check_values(const KlProblem& problem, const InputData& data) {
    return check_shared_values(problem, kSparseIndices, data);
}

// The outputs are in the order of the first inputs.
ge::graphStatus infer_shape(gert::InferShapeContext* context) {
    for (size_t i = kDIndexQuery; i <= kDWeights; ++i) *context->GetOutputShape(i) = *context->GetInputShape(i);
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context) {
    for (size_t i = kDIndexQuery; i <= kDWeights; ++i) context->SetOutputDataType(i, context->GetInputDataType(i));
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus tile(gert::TilingContext* context) {
    KlProblem problem{};
    if (!check_arguments(*context, problem)) return ge::GRAPH_FAILED;
    const bool is_ordered = *context->GetAttrs()->GetBool(kDeterministic);
    return kl::tile(*context, problem, is_ordered ? Direction::kOrderedGradient : Direction::kGradient);
}

}  // namespace aa_indexer_kl_loss_grad
}  // namespace aa
