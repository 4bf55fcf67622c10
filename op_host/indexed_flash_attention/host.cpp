#include "host.h"

#include "../common/indexed_plan.h"
#include "../common/tensors.h"

namespace aa {
namespace indexed_flash_attention {
namespace {

constexpr indexed::ListedArguments kPlaces = {kSparseIndices, kBlockTable, kActualSeqLengthsQuery, kActualSeqLengthsKv,
                                              kSinks};
constexpr int64_t kModeGrouped = 0;
constexpr int64_t kModeAbsorbed = 2;

bool check_rope(const char* name, const gert::Shape* rope, const gert::Shape& beside, int64_t mode) {
    if (mode == kModeGrouped) {
        return rope == nullptr || refuse(name, " is given with attention_mode 0; allowed: only with attention_mode 2");
    }
    if (rope == nullptr) return refuse(name, " is None; allowed: both rope tensors or neither");
    gert::Shape expected = without_last_axis(beside);
    return check_shape(name, rope, expected.AppendDim(kRopeDim));
}

bool check_mode(const gert::TilingContext& context, IndexedProblem& problem) {
    const gert::Shape& query = *shape_of(context, kQuery);
    const gert::Shape& key = *shape_of(context, kKey);
    const int64_t mode = *context.GetAttrs()->GetInt(kAttentionMode);
    if (mode != kModeGrouped && mode != kModeAbsorbed) {
        return refuse("attention_mode is ", mode, "; allowed: 0 (grouped heads), 2 (absorbed MLA)");
    }
    const bool absorbed = mode == kModeAbsorbed;
    if (absorbed && last_dim(query) != kLatentDim) {
        return refuse("query has a head width of ", last_dim(query), "; allowed with attention_mode 2: ", kLatentDim);
    }
    if (absorbed && last_dim(without_last_axis(key)) != 1) {
        return refuse("key has shape ", key, "; allowed with attention_mode 2: one head");
    }
    Heads heads{};
    const bool has_rope = shape_of(context, kQueryRope) != nullptr || shape_of(context, kKeyRope) != nullptr;
    if (has_rope && (!check_rope("query_rope", shape_of(context, kQueryRope), query, mode) ||
                     !check_rope("key_rope", shape_of(context, kKeyRope), key, mode))) {
        return false;
    }
    if (!check_heads(query, key, heads, {kMaxIndexedGroup, absorbed ? kLatentDim : kMaxHeadDim})) return false;
    problem.key_heads = heads.key_heads;
    problem.heads_per_group = heads.per_group;
    problem.head_dim = heads.width;
    problem.rope_dim = has_rope ? kRopeDim : 0;
    return true;
}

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
    return indexed::check_batch(context, kPlaces, problem) && check_mode(context, problem) &&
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

ge::graphStatus tile(gert::TilingContext* context) { return indexed::tile(*context, check_arguments); }

}  // namespace indexed_flash_attention
}  // namespace aa
