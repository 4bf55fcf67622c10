// The host functions of IndexedFlashAttention.
#pragma once

#include "../../op_kernel/indexed_flash_attention/indexed_problem.h"
#include "../common/attention.h"
#include "../common/input_data.h"
#include "exe_graph/runtime/infer_datatype_context.h"
#include "exe_graph/runtime/infer_shape_context.h"
#include "exe_graph/runtime/tiling_context.h"

namespace aa {
namespace indexed_flash_attention {

// In the order of the OpDef.
enum Input : uint8_t {
    kQuery,
    kKey,
    kValue,
    kSparseIndices,
    kBlockTable,
    kActualSeqLengthsQuery,
    kActualSeqLengthsKv,
    kQueryRope,
    kKeyRope,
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
    kKeyPageStride,
    kValuePageStride,
    kKeyRopePageStride
};

// [B, N2, S1, group] or [N2, T, group]. Sizes may be unknown.
gert::Shape statistics_shape(const gert::Shape& query, int64_t key_heads);

bool check_arguments(const gert::TilingContext& context, IndexedProblem& problem);
bool check_values(const IndexedProblem& problem, const InputData& data);

ge::graphStatus infer_shape(gert::InferShapeContext* context);
ge::graphStatus infer_dtype(gert::InferDataTypeContext* context);
ge::graphStatus tile(gert::TilingContext* context);

}  // namespace indexed_flash_attention
}  // namespace aa
