// The host functions of AaIndexerKlLossGrad.
#pragma once

#include "../common/kl_checks.h"

namespace aa {
namespace aa_indexer_kl_loss_grad {

using namespace kl;

// In the order of the OpDef, after those that both directions begin with.
enum Input : uint8_t {
    kDLoss = kSharedInputs,
    kTargetSum,
    kIndexLse,
    kTarget,
    kAttentionLse,
    kSparseIndices,
    kActualSeqLengthsQuery,
    kActualSeqLengthsKv,
    kQueryRope,
    kKeyRope,
    kInputCount
};
enum Output : uint8_t { kDIndexQuery, kDIndexKey, kDWeights };
enum Attribute : uint8_t { kDeterministic = kSharedAttributes };

bool check_arguments(const gert::TilingContext& context, KlProblem& problem);
bool check_values(const KlProblem& problem, const InputData& data);

ge::graphStatus infer_shape(gert::InferShapeContext* context);
ge::graphStatus infer_dtype(gert::InferDataTypeContext* context);
ge::graphStatus tile(gert::TilingContext* context);

}  // namespace aa_indexer_kl_loss_grad
}  // namespace aa
