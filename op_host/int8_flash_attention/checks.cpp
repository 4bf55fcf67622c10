#include <strings.h>

#include "../common/tensors.h"
#include "host.h"

namespace aa {
namespace int8_flash_attention {
namespace {

constexpr size_t kMaskRank = 4;

bool check_scale(const gert::TilingContext& context, const char* name, Input input, Attribute uniform,
                 const gert::Shape& scaled, Scale& scale) {
    const gert::Shape* shape = shape_of(context, input);
    scale = {shape != nullptr, shape != nullptr ? 1.0F : *context.GetAttrs()->GetFloat(uniform), 0};
    if (!std::isfinite(scale.value) || scale.value < 0)
        return refuse(name, " is ", scale.value, "; allowed: finite and not negative");
    return check_shape(name, shape, without_last_axis(scaled), ", its tensor's without the last axis");
}

bool check_channel_scales(const gert::TilingContext& context, AttentionProblem& problem) {
    const gert::Shape* of_keys = shape_of(context, kKeyChannelScale);
    const gert::Shape* of_values = shape_of(context, kValueChannelScale);
    problem.key_scale.per_channel = of_keys != nullptr;
    problem.value_scale.per_channel = of_values != nullptr;
    problem.float_scores = problem.query != Element::kInt8 || of_keys != nullptr;
    const gert::Shape expected({problem.key_heads, problem.head_dim});
    return check_shape("key_channel_scale", of_keys, expected, ", one for each key head and channel") &&
           check_shape("value_channel_scale", of_values, expected, ", one for each key head and channel");
}

bool check_mask(const gert::TilingContext& context, AttentionProblem& problem) {
    MaskShape& mask = problem.mask;
    mask = {element_of(context.GetOptionalInputDesc(kAttnMask)), 0, 0, 0, 0, kUnbounded, kUnbounded};
    const gert::Shape* shape = shape_of(context, kAttnMask);
    if (shape == nullptr) return true;
    const SequenceShape& sequences = problem.sequences;
    const int64_t heads = problem.key_heads * problem.heads_per_group;
    int64_t sizes[kMaskRank] = {1, 1, 1, 1};
    const size_t rank = shape->GetDimNum();
    for (size_t axis = 0; axis < rank && rank <= kMaskRank; ++axis)
        sizes[kMaskRank - rank + axis] = shape->GetDim(axis);
    // With lengths, the mask need only cover them, which check_values sees to.
    const bool rows_fit = sizes[2] == 1 || sizes[2] == sequences.query_rows || sequences.has_query_lengths != 0;
    const bool keys_fit = sizes[3] == 1 || sizes[3] == sequences.key_rows || sequences.has_key_lengths != 0;
    if (rank > kMaskRank || (sizes[0] != 1 && sizes[0] != sequences.batch) || (sizes[1] != 1 && sizes[1] != heads) ||
        !rows_fit || !keys_fit) {
        return refuse("attn_mask has shape ", *shape, "; allowed: one that broadcasts to ",
                      gert::Shape({sequences.batch, heads, sequences.query_rows, sequences.key_rows}));
    }
    int64_t* const strides[kMaskRank] = {&mask.request_stride, &mask.head_stride, &mask.row_stride, &mask.key_stride};
    int64_t stride = 1;
    for (size_t axis = kMaskRank; axis-- > 0; stride *= sizes[axis]) *strides[axis] = sizes[axis] == 1 ? 0 : stride;
    if (sizes[2] != 1) mask.rows = sizes[2];
    if (sizes[3] != 1) mask.keys = sizes[3];
    return true;
}

bool check_optional_indices(const gert::Shape* indices, const gert::Shape& query, AttentionProblem& problem) {
    problem.sparse_count = -1;
    return indices == nullptr ||
           check_indices(*indices, query, problem.sequences.query_layout, problem.key_heads, 1, problem.sparse_count);
}

bool check_page_strides(const gert::RuntimeAttrs& attributes, AttentionProblem& problem) {
    const int64_t per_page = problem.sequences.page_size * problem.key_heads;
    const auto read = [&](const char* name, Attribute attribute, int64_t dense, int64_t& stride) {
        return check_page_stride(name, *attributes.GetInt(attribute), problem.sequences, dense, stride);
    };
    PageStrides& strides = problem.page_strides;
    return read("key_page_stride", kKeyPageStride, per_page * problem.head_dim, strides.key) &&
           read("value_page_stride", kValuePageStride, per_page * problem.head_dim, strides.value) &&
           read("key_scale_page_stride", kKeyScalePageStride, per_page, strides.key_scale) &&
           read("value_scale_page_stride", kValueScalePageStride, per_page, strides.value_scale);
}

bool check_arithmetic(const gert::RuntimeAttrs& attributes, AttentionProblem& problem) {
    const char* probs = attributes.GetStr(kProbs);
    problem.global_probs = strcasecmp(probs, "global") == 0;
    if (problem.global_probs == 0 && strcasecmp(probs, "block") != 0)
        return refuse("probs is '", probs, "'; allowed: block, global");
    if (problem.global_probs != 0 && problem.value_scale.per_token != 0) {
        return refuse("value_scale is a tensor with probs 'global'; allowed there: a single float");
    }
    if (problem.global_probs != 0 && problem.value_scale.per_channel != 0) {
        return refuse("value_channel_scale is given with probs 'global'; allowed there: only a float value_scale");
    }
    const float output_scale = *attributes.GetFloat(kOutputScale);
    if (problem.output != Element::kInt8 && output_scale != 0) {
        return refuse("output_scale is ", output_scale, "; allowed: only with an int8 out_dtype");
    }
    problem.output_scale = problem.output == Element::kInt8 ? output_scale : 1.0F;
    if (!std::isnormal(problem.output_scale) || problem.output_scale < 0) {
        return refuse("output_scale is ", output_scale, " or not given; an int8 out_dtype needs a positive one");
    }
    problem.softmax_scale = *attributes.GetFloat(kSoftmaxScale);
    return check_finite("softmax_scale", problem.softmax_scale);
}

}  // namespace

bool check_arguments(const gert::TilingContext& context, AttentionProblem& problem) {
    const gert::RuntimeAttrs& attributes = *context.GetAttrs();
    const gert::Shape& query = *shape_of(context, kQuery);
    const gert::Shape& key = *shape_of(context, kKey);
    const SequenceArguments sequences{kAttentionKeyNames,
                                      attributes.GetStr(kLayoutQuery),
                                      attributes.GetStr(kLayoutKv),
                                      query,
                                      key,
                                      shape_of(context, kActualSeqLengthsQuery),
                                      shape_of(context, kActualSeqLengthsKv),
                                      shape_of(context, kBlockTable)};
    Heads heads{};
    if (!check_sequences(sequences, problem.sequences) || !check_heads(query, key, heads)) return false;
    problem.window = {kUnbounded, *attributes.GetBool(kCausal) ? 0 : kUnbounded, 1};
    problem.key_heads = heads.key_heads;
    problem.heads_per_group = heads.per_group;
    problem.head_dim = heads.width;
    problem.return_lse = *attributes.GetBool(kReturnLse);
    problem.query = element_of(context.GetInputDesc(kQuery));
    problem.output = element_of(context.GetOutputDesc(kOut));
    return check_shape("value", shape_of(context, kValue), key, ", as key has") &&
           check_scale(context, "query_scale", kQueryScale, kUniformQueryScale, query, problem.query_scale) &&
           check_scale(context, "key_scale", kKeyScale, kUniformKeyScale, key, problem.key_scale) &&
           check_scale(context, "value_scale", kValueScale, kUniformValueScale, key, problem.value_scale) &&
           check_channel_scales(context, problem) && check_mask(context, problem) &&
           check_optional_indices(shape_of(context, kSparseIndices), query, problem) &&
           check_page_strides(attributes, problem) && check_arithmetic(attributes, problem) &&
           check_output(context, kOut, "out", query) &&
           (problem.return_lse == 0 || check_output(context, kLse, "lse", without_last_axis(query)));
}

bool check_values(const AttentionProblem& problem, const InputData& data) {
    const int32_t* query_lengths = data.integers(kActualSeqLengthsQuery);
    const int32_t* key_lengths = data.integers(kActualSeqLengthsKv);
    const SequenceShape& shape = problem.sequences;
    if (!check_sequence_values(kAttentionKeyNames, shape, query_lengths, key_lengths, data.integers(kBlockTable)))
        return false;
    for (int64_t request = 0; request < shape.batch; ++request) {
        const int64_t rows = length_of(query_lengths, request, shape.query_layout, shape.query_rows);
        const int64_t keys = length_of(key_lengths, request, shape.key_layout, shape.key_rows);
        if (rows > problem.mask.rows) {
            return refuse("attn_mask has ", problem.mask.rows, " rows; allowed: 1, or at least request ", request,
                          "'s ", rows, " of actual_seq_lengths_query");
        }
        if (keys > problem.mask.keys) {
            return refuse("attn_mask has ", problem.mask.keys, " keys; allowed: 1, or at least request ", request,
                          "'s ", keys, " of ", kAttentionKeyNames.lengths);
        }
    }
    return check_index_values(shape, query_lengths, key_lengths,
                              {data.integers(kSparseIndices), problem.key_heads * problem.sparse_count, 1});
}

}  // namespace int8_flash_attention
}  // namespace aa
