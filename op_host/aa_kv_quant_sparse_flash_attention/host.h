// The host functions of AaKvQuantSparseFlashAttention.
#pragma once

#include "../common/listed_attention.h"

namespace aa {
namespace aa_kv_quant_sparse_flash_attention {

// In the order of the OpDef.
enum Input : uint8_t {
    kQuery,
    kKey,
    kSparseIndices,
    kBlockTable,
    kActualSeqLengthsQuery,
    kActualSeqLengthsKv,
    kSinks,
    kInputCount
};
enum Output : uint8_t { kAttentionOut, kSoftmaxMax, kSoftmaxSum };
enum Attribute : uint8_t {
    kScaleValue,
    kSparseBlockSize,
    kLayoutQuery,
    kLayoutKv,
    kSparseMode,
    kPreTokens,
    kNextTokens,
    kAttentionMode,
    kReturnSoftmaxLse,
    kKeyQuantMode,
    kValueQuantMode,
    kQuantScaleRepoMode,
    kTileSize,
    kRopeHeadDim,
    kKeyPageStride
};

bool check_arguments(const gert::TilingContext& context, IndexedProblem& problem);
bool check_values(const IndexedProblem& problem, const InputData& data);

ge::graphStatus infer_shape(gert::InferShapeContext* context);
ge::graphStatus infer_dtype(gert::InferDataTypeContext* context);
ge::graphStatus tile(gert::TilingContext* context);

}  // namespace aa_kv_quant_sparse_flash_attention
}  // namespace aa
