// The host functions of AaSparseAttnSharedkvGrad.
#pragma once

#include "../common/attention_grad.h"

namespace aa {
namespace aa_sparse_attn_sharedkv_grad {

// In the order of the OpDef.
enum Input : uint8_t {
    kQ,
    kOriKv,
    kOutGrad,
    kOut,
    kSoftmaxLse,
    kLseGrad,
    kCmpKv,
    kCmpSparseIndices,
    kSequsedQ,
    kSequsedKv,
    kInputCount
};
enum Output : uint8_t { kQGrad, kOriKvGrad, kCmpKvGrad, kDelta };
enum Attribute : uint8_t { kSoftmaxScale, kCmpRatio, kOriWinLeft, kOriWinRight, kDeterministic };

bool check_arguments(const gert::TilingContext& context, AttentionGradProblem& problem);
bool check_values(const AttentionGradProblem& problem, const InputData& data);

ge::graphStatus infer_shape(gert::InferShapeContext* context);
ge::graphStatus infer_dtype(gert::InferDataTypeContext* context);
ge::graphStatus tile(gert::TilingContext* context);

}  // namespace aa_sparse_attn_sharedkv_grad
}  // namespace aa
