// The host functions of Int8FlashAttention.
#pragma once

#include "../../op_kernel/int8_flash_attention/attention_problem.h"
#include "../common/attention.h"
#include "../common/input_data.h"
#include "exe_graph/runtime/infer_datatype_context.h"
#include "exe_graph/runtime/infer_shape_context.h"
#include "exe_graph/runtime/tiling_context.h"

namespace aa {
namespace int8_flash_attention {

// In the order of the OpDef.
enum Input : uint8_t {
    kQuery,
    kKey,
    kValue,
    kQueryScale,
    kKeyScale,
    kValueScale,
    kAttnMask,
    kActualSeqLengthsQuery,
    kActualSeqLengthsKv,
    kBlockTable,
    kSparseIndices,
    kKeyChannelScale,
    kValueChannelScale,
    kInputCount
};
enum Output : uint8_t { kOut, kLse };
enum Attribute : uint8_t {
    kSoftmaxScale,
    kUniformQueryScale,
    kUniformKeyScale,
    kUniformValueScale,
    kCausal,
    kLayoutQuery,
    kLayoutKv,
    kProbs,
    kOutDtype,
    kOutputScale,
    kReturnLse,
    kKeyPageStride,
    kValuePageStride,
    kKeyScalePageStride,
    kValueScalePageStride
};

bool check_arguments(const gert::TilingContext& context, AttentionProblem& problem);
bool check_values(const AttentionProblem& problem, const InputData& data);

ge::graphStatus infer_shape(gert::InferShapeContext* context);
ge::graphStatus infer_dtype(gert::InferDataTypeContext* context);
ge::graphStatus tile(gert::TilingContext* context);

}  // namespace int8_flash_attention
}  // namespace aa
