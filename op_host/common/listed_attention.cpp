#include "listed_attention.h"

#include "tensors.h"

namespace aa {
namespace indexed {
namespace {

enum : uint8_t { kQuery, kKey };
enum : uint8_t { kAttentionOut, kSoftmaxMax, kSoftmaxSum };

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

bool check_block_size(int64_t size, const SequenceShape& sequences) {
    if (size < 1 || size > kMaxSparseBlockSize || (size & (size - 1)) != 0) {
        return refuse("sparse_block_size is ", size, "; allowed: a power of two up to ", kMaxSparseBlockSize);
    }
    return sequences.page_size % size == 0 ||
           refuse("sparse_block_size is ", size, "; allowed: one that divides the page size, ", sequences.page_size);
}

bool check_outputs(const gert::TilingContext& context, const gert::Shape& query, const IndexedProblem& problem) {
    const gert::Shape statistics = statistics_shape(query, problem.key_heads);
    return check_output(context, kAttentionOut, "attention_out",
                        without_last_axis(query).AppendDim(problem.head_dim)) &&
           (problem.return_statistics == 0 || (check_output(context, kSoftmaxMax, "softmax_max", statistics) &&
                                               check_output(context, kSoftmaxSum, "softmax_sum", statistics)));
}

}  // namespace

gert::Shape statistics_shape(const gert::Shape& query, int64_t key_heads) {
    const size_t row_axis = query.GetDimNum() - 3;
    const int64_t heads = query.GetDim(row_axis + 1);
    gert::Shape shape = query;
    shape.SetDim(row_axis, key_heads);
    shape.SetDim(row_axis + 1, query.GetDim(row_axis));
    if (heads < 0 || key_heads < 0) {
        shape.SetDim(row_axis + 2, ge::UNKNOWN_DIM);
    } else {
        shape.SetDim(row_axis + 2, key_heads == 0 ? 0 : heads / key_heads);  // The checks refuse a key without heads.
    }
    return shape;
}

bool check_form(const Form& form, IndexedProblem& problem) {
    const gert::Shape& query = form.query;
    const gert::Shape& key = form.key;
    const int64_t mode = form.mode;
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
    const bool has_rope = form.query_rope != nullptr || form.key_rope != nullptr;
    if (has_rope && (!check_rope("query_rope", form.query_rope, query, mode) ||
                     !check_rope("key_rope", form.key_rope, key, mode))) {
        return false;
    }
    if (!check_heads(query, key, heads, {kMaxIndexedGroup, absorbed ? kLatentDim : kMaxHeadDim})) return false;
    problem.key_heads = heads.key_heads;
    problem.heads_per_group = heads.per_group;
    problem.head_dim = heads.width;
    problem.rope_dim = has_rope ? kRopeDim : 0;
    return true;
}

IndexedProblem listed_problem(const gert::TilingContext& context) {
    IndexedProblem problem = IndexedProblem();
    problem.joined.listed_entries = kNotListed;
    problem.sparse_block_size = *context.GetAttrs()->GetInt(kBlockSize);
    problem.scale = *context.GetAttrs()->GetFloat(kScale);
    problem.element = element_of(context.GetInputDesc(kQuery));
    return problem;
}

bool check_batch(const gert::TilingContext& context, const ListedArguments& places, IndexedProblem& problem) {
    const gert::RuntimeAttrs& attributes = *context.GetAttrs();
    problem = listed_problem(context);
    problem.has_sinks = shape_of(context, places.sinks) != nullptr;
    problem.return_statistics = *attributes.GetBool(kStatistics);
    return check_sequences(
        {kAttentionKeyNames, attributes.GetStr(kQueryLayout), attributes.GetStr(kKeyLayout), *shape_of(context, kQuery),
         *shape_of(context, kKey), shape_of(context, places.query_lengths), shape_of(context, places.key_lengths),
         shape_of(context, places.block_table)},
        problem.sequences);
}

bool check_picks(const gert::TilingContext& context, size_t sparse_indices, IndexedProblem& problem) {
    const gert::RuntimeAttrs& attributes = *context.GetAttrs();
    return check_window(*attributes.GetInt(kMaskMode), *attributes.GetInt(kBefore), *attributes.GetInt(kAfter),
                        problem.window) &&
           check_block_size(problem.sparse_block_size, problem.sequences) &&
           check_indices(*shape_of(context, sparse_indices), *shape_of(context, kQuery), problem.sequences.query_layout,
                         problem.key_heads, problem.sparse_block_size, problem.sparse_count) &&
           check_finite("scale_value", problem.scale);
}

bool check_lists(const gert::TilingContext& context, const ListedArguments& places, IndexedProblem& problem) {
    return check_picks(context, places.sparse_indices, problem) &&
           check_shape("sinks", shape_of(context, places.sinks),
                       gert::Shape({problem.key_heads * problem.heads_per_group}), ", one for each query head") &&
           check_outputs(context, *shape_of(context, kQuery), problem);
}

bool check_listed_values(const IndexedProblem& problem, const ListedArguments& places, const InputData& data) {
    const int32_t* query_lengths = data.integers(places.query_lengths);
    const int32_t* key_lengths = data.integers(places.key_lengths);
    const SequenceShape& shape = problem.sequences;
    return check_sequence_values(kAttentionKeyNames, shape, query_lengths, key_lengths,
                                 data.integers(places.block_table)) &&
           check_index_values(shape, query_lengths, key_lengths,
                              {data.integers(places.sparse_indices), problem.key_heads * problem.sparse_count,
                               problem.sparse_block_size});
}

ge::graphStatus infer_listed_shapes(gert::InferShapeContext& context, int64_t width) {
    const gert::RuntimeAttrs& attributes = *context.GetAttrs();
    gert::Shape query;
    if (!infer_query(attributes.GetStr(kQueryLayout), attributes.GetStr(kKeyLayout), *context.GetInputShape(kQuery),
                     query)) {
        return ge::GRAPH_FAILED;
    }
    // Every layout of key ends with its heads and their width. The checks refuse one of another rank.
    const gert::Shape& key = *context.GetInputShape(kKey);
    const int64_t key_heads = key.GetDimNum() >= 2 ? last_dim(without_last_axis(key)) : ge::UNKNOWN_DIM;
    const gert::Shape statistics =
        *attributes.GetBool(kStatistics) ? statistics_shape(query, key_heads) : gert::Shape({0});
    if (width > 0) query.SetDim(query.GetDimNum() - 1, width);
    *context.GetOutputShape(kAttentionOut) = query;
    *context.GetOutputShape(kSoftmaxMax) = statistics;
    *context.GetOutputShape(kSoftmaxSum) = statistics;
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus infer_dtypes(gert::InferDataTypeContext& context, size_t outputs) {
    for (size_t output = 1; output < outputs; ++output) context.SetOutputDataType(output, ge::DT_FLOAT);
    return context.SetOutputDataType(kAttentionOut, context.GetInputDataType(kQuery));
}

}  // namespace indexed
}  // namespace aa
