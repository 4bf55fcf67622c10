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

constexpr int64_t kModeCausal = 3;
constexpr int64_t kModeBand = 4;

// What the checks need of a call, apart from the OpDef, so that the backward pass can share them.
struct Call {
    const gert::Shape* shapes[kInputCount] = {};  // Null for an absent input.
    Element element = Element::kAbsent;
    Element key_element = Element::kAbsent;
    float scale = 0.0F;
    int64_t ratio = 0;
    int64_t left = 0;
    int64_t right = 0;
    int64_t window_mode = kModeBand;
    int64_t entry_mode = kModeCausal;
    const char* query_layout = "BSND";
    const char* key_layout = "BSND";
    int64_t key_page_stride = -1;
    int64_t entry_page_stride = -1;
};

bool check_call(const Call& call, IndexedProblem& problem);
bool parse_query_layout(const char* name, Layout& layout);
bool check_arguments(const gert::TilingContext& context, IndexedProblem& problem);
bool check_values(const IndexedProblem& problem, const InputData& data);

ge::graphStatus infer_shape(gert::InferShapeContext* context);
ge::graphStatus infer_dtype(gert::InferDataTypeContext* context);
ge::graphStatus tile(gert::TilingContext* context);

}  // namespace aa_sparse_attn_sharedkv
}  // namespace aa
