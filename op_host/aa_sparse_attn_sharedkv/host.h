// The host functions of AaSparseAttnSharedkv.
#pragma once

#include "../common/listed_attention.h"

namespace aa {
namespace aa_sparse_attn_sharedkv {

// In the order of the OpDef.
enum Input : uint8_t {
    kQ,
    kOriKv,
    kCmpKv,
    kOriSparseIndices,
    kCmpSparseIndices,
    kOriBlockTable,
    kCmpBlockTable,
    kCuSeqlensQ,
    kSequsedQ,
    kSequsedKv,
    kSinks,
    kInputCount
};
enum Output : uint8_t { kOut, kSoftmaxLse };
enum Attribute : uint8_t {
    kSoftmaxScale,
    kCmpRatio,
    kOriMaskMode,
    kCmpMaskMode,
    kOriWinLeft,
    kOriWinRight,
    kLayoutQ,
    kLayoutKv,
    kReturnSoftmaxLse,
    kOriKvPageStride,
    kCmpKvPageStride
};

bool parse_query_layout(const char* name, Layout& layout);
bool check_arguments(const gert::TilingContext& context, IndexedProblem& problem);
bool check_values(const IndexedProblem& problem, const InputData& data);

ge::graphStatus infer_shape(gert::InferShapeContext* context);
ge::graphStatus infer_dtype(gert::InferDataTypeContext* context);
ge::graphStatus tile(gert::TilingContext* context);

}  // namespace aa_sparse_attn_sharedkv
}  // namespace aa
