#include "host.h"

#include "../common/indexed_plan.h"
#include "../common/tensors.h"

namespace aa {
namespace indexed_flash_attention {
namespace {

constexpr indexed::ListedArguments kPlaces = {kSparseIndices, kBlockTable, kActualSeqLengthsQuery, kActualSeqLengthsKv,
                                              kSinks};

bool check_page_strides(const gert::RuntimeAttrs& attributes, IndexedProblem& problem) {
    const auto read = [&](const char* name, Attribute attribute, int64_t width, int64_t& stride) {
        return check_page_stride(name, *attributes.GetInt(attribute), problem.sequences,
                                 problem.sequences.page_size * problem.key_heads * width, stride);
    };
    return read("key_page_stride", kKeyPageStride, problem.head_dim, problem.page_strides.key) &&
           read("value_page_stride", kValuePageStride, problem.head_dim, problem.page_strides.value) &&
           read("key_rope_page_stride", kKeyRopePageStride, problem.rope_dim, problem.page_strides.key_rope);
}

}  // namespace

bool check_arguments(const gert::TilingContext& context, IndexedProblem& problem) {
    const indexed::Form form{*context.GetAttrs()->GetInt(kAttentionMode), *shape_of(context, kQuery),
                             *shape_of(context, kKey), shape_of(context, kQueryRope), shape_of(context, kKeyRope)};
    return indexed::check_batch(context, kPlaces, problem) && indexed::check_form(form, problem) &&
           check_shape("value", shape_of(context, kValue), *shape_of(context, kKey), ", as key has") &&
           indexed::check_lists(context, kPlaces, problem) && check_page_strides(*context.GetAttrs(), problem);
}

bool check_values(const IndexedProblem& problem, const InputData& data) {
    return indexed::check_listed_values(problem, kPlaces, data);
}

ge::graphStatus infer_shape(gert::InferShapeContext* context) { return indexed::infer_listed_shapes(*context, 0); }

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context) {
    return indexed::infer_dtypes(*context, kSoftmaxSum + 1);
}

ge::graphStatus tile(gert::TilingContext* context) { return indexed::tile_lists(*context, check_arguments); }

}  // namespace indexed_flash_attention
}  // namespace aa
