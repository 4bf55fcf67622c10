// The host functions of AaSparseFlashAttentionGrad.
#pragma once

#include "../common/attention_grad.h"

namespace aa {
namespace aa_sparse_flash_attention_grad {

// In the order of the OpDef.
enum Input : uint8_t {
    kQuery,
    kKey,
    kSparseIndices,
    kOutGrad,
    kOut,
    kSoftmaxLse,
    kLseGrad,
    kValue,
    kQueryRope,
    kKeyRope,
    kActualSeqLengthsQuery,
    kActualSeqLengthsKv,
    kInputCount
};
enum Output : uint8_t { kQueryGrad, kKeyGrad, kValueGrad, kQueryRopeGrad, kKeyRopeGrad, kDelta };
enum Attribute : uint8_t {
    kScaleValue,
    kSparseBlockSize,
    kLayoutQuery,
    kLayoutKv,
    kSparseMode,
    kPreTokens,
    kNextTokens,
    kAttentionMode,
    kDeterministic
};

bool check_arguments(const gert::TilingContext& context, AttentionGradProblem& problem);
bool check_values(const AttentionGradProblem& problem, const InputData& data);

ge::graphStatus infer_shape(gert::InferShapeContext* context);
ge::graphStatus infer_dtype(gert::InferDataTypeContext* context);
ge::graphStatus tile(gert::TilingContext* context);

}  // namespace aa_sparse_flash_attention_grad
}  // namespace aa
