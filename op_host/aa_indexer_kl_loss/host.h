// The host functions of AaIndexerKlLoss.
#pragma once

#include "../common/kl_checks.h"

namespace aa {
namespace aa_indexer_kl_loss {

using namespace kl;

// In the order of the OpDef, after those that both directions begin with.
enum Input : uint8_t {
    kSparseIndices = kSharedInputs,
    kActualSeqLengthsQuery,
    kActualSeqLengthsKv,
    kQueryRope,
    kKeyRope,
    kSoftmaxLse,
    kSinks,
    kInputCount
};
enum Output : uint8_t { kLoss, kTargetSum, kIndexLse, kTarget, kAttentionLse };
enum Attribute : uint8_t { kReturnStatistics = kSharedAttributes };

bool check_arguments(const gert::TilingContext& context, KlProblem& problem);
bool check_values(const KlProblem& problem, const InputData& data);

ge::graphStatus infer_shape(gert::InferShapeContext* context);
ge::graphStatus infer_dtype(gert::InferDataTypeContext* context);
ge::graphStatus tile(gert::TilingContext* context);

}  // namespace aa_indexer_kl_loss
}  // namespace aa
