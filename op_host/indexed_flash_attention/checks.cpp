#include "../common/tensors.h"
#include "host.h"

namespace aa {
namespace indexed_flash_attention {
namespace {

constexpr int64_t kModeGrouped = 0;
constexpr int64_t kModeAbsorbed = 2;

bool check_rope(const char* name, const gert::Shape* rope, const gert::Shape& beside, int64_t mode) {
    if (mode == kModeGrouped) {
        return rope == nullptr || refuse(name, " is given with attention_mode 0; allowed: only with attention_mode 2");
    }
    if (rope == nullptr) return refuse(name, " is None; attention_mode 2 needs it");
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
    if (!check_rope("query_rope", shape_of(context, kQueryRope), query, mode) ||
        !check_rope("key_rope", shape_of(context, kKeyRope), key, mode) ||
        !check_heads(query, key, heads, {kMaxIndexedGroup, absorbed ? kLatentDim : kMaxHeadDim})) {
        return false;
    }
    problem.key_heads = heads.key_heads;
    problem.heads_per_group = heads.per_group;
    problem.head_dim = heads.width;
    problem.rope_dim = absorbed ? kRopeDim : 0;
    return true;
}

bool check_block_size(int64_t size, const SequenceShape& sequences) {
    if (size < 1 || size > kMaxSparseBlockSize || (size & (size - 1)) != 0) {
        return refuse("sparse_block_size is ", size, "; allowed: a power of two up to ", kMaxSparseBlockSize);
    }
    return sequences.page_size % size == 0 ||
           refuse("sparse_block_size is ", size, "; allowed: one that divides the page size, ", sequences.page_size);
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

bool check_outputs(const gert::TilingContext& context, const gert::Shape& query, const IndexedProblem& problem) {
    const gert::Shape statistics = statistics_shape(query, problem.key_heads);
    return check_output(context, kAttentionOut, "attention_out", query) &&
           (problem.return_statistics == 0 || (check_output(context, kSoftmaxMax, "softmax_max", statistics) &&
                                               check_output(context, kSoftmaxSum, "softmax_sum", statistics)));
}

}  // namespace

bool check_arguments(const gert::TilingContext& context, IndexedProblem& problem) {
    const gert::RuntimeAttrs& attributes = *context.GetAttrs();
    const gert::Shape& query = *shape_of(context, kQuery);
    const gert::Shape& key = *shape_of(context, kKey);
    const gert::Shape* sinks = shape_of(context, kSinks);
    problem.sparse_block_size = *attributes.GetInt(kSparseBlockSize);
    problem.scale = *attributes.GetFloat(kScaleValue);
    problem.has_sinks = sinks != nullptr;
    problem.return_statistics = *attributes.GetBool(kReturnSoftmaxLse);
    problem.element = element_of(context.GetInputDesc(kQuery));
    return check_sequences({kAttentionKeyNames, attributes.GetStr(kLayoutQuery), attributes.GetStr(kLayoutKv), query,
                            key, shape_of(context, kActualSeqLengthsQuery), shape_of(context, kActualSeqLengthsKv),
                            shape_of(context, kBlockTable)},
                           problem.sequences) &&
           check_mode(context, problem) && check_shape("value", shape_of(context, kValue), key, ", as key has") &&
           check_window(*attributes.GetInt(kSparseMode), *attributes.GetInt(kPreTokens),
                        *attributes.GetInt(kNextTokens), problem.window) &&
           check_block_size(problem.sparse_block_size, problem.sequences) &&
           check_indices(*shape_of(context, kSparseIndices), query, problem.sequences.query_layout, problem.key_heads,
                         problem.sparse_block_size, problem.sparse_count) &&
           check_shape("sinks", sinks, gert::Shape({problem.key_heads * problem.heads_per_group}),
                       ", one for each query head") &&
           check_finite("scale_value", problem.scale) && check_page_strides(attributes, problem) &&
           check_outputs(context, query, problem);
}

bool check_values(const IndexedProblem& problem, const InputData& data) {
    const int32_t* query_lengths = data.integers(kActualSeqLengthsQuery);
    const int32_t* key_lengths = data.integers(kActualSeqLengthsKv);
    const SequenceShape& shape = problem.sequences;
    return check_sequence_values(kAttentionKeyNames, shape, query_lengths, key_lengths, data.integers(kBlockTable)) &&
           check_index_values(
               shape, query_lengths, key_lengths,
               {data.integers(kSparseIndices), problem.key_heads * problem.sparse_count, problem.sparse_block_size});
}

}  // namespace indexed_flash_attention
}  // namespace aa
