#include "kl_checks.h"

#include "listed_attention.h"
#include "tensors.h"

namespace aa {
namespace kl {
namespace {

constexpr int64_t kWidthUnit = 16;

int64_t heads_of(const gert::Shape& tensor) { return last_dim(without_last_axis(tensor)); }
gert::Shape rows_of(const gert::Shape& tensor) { return without_last_axis(without_last_axis(tensor)); }

bool check_batch(const gert::TilingContext& context, size_t first_optional, KlProblem& problem) {
    const gert::RuntimeAttrs& attributes = *context.GetAttrs();
    Layout of_query = Layout::kBsnd;
    Layout of_key = Layout::kBsnd;
    const char* const query_layout = attributes.GetStr(kLayoutQuery);
    const char* const key_layout = attributes.GetStr(kLayoutKv);
    if (!parse_layouts(kAttentionKeyNames, query_layout, key_layout, of_query, of_key)) return false;
    if (of_key == Layout::kPaged)
        return refuse("layout_kv is '", key_layout, "'; allowed: unpaged keys, as BSND or TND");
    return check_sequences({kAttentionKeyNames, query_layout, key_layout, *shape_of(context, kQuery),
                            *shape_of(context, kKey), shape_of(context, first_optional + kQueryLengthsAt),
                            shape_of(context, first_optional + kKeyLengthsAt), nullptr},
                           problem.sequences) &&
           check_window(*attributes.GetInt(kSparseMode), *attributes.GetInt(kPreTokens),
                        *attributes.GetInt(kNextTokens), problem.window);
}

bool check_rows(const char* name, const gert::Shape& shape, const gert::Shape& beside, Layout layout,
                const char* reason) {
    return check_rank(name, shape, layout) &&
           check_shape(name, &shape, rows_of(beside).AppendDim(heads_of(shape)).AppendDim(last_dim(shape)), reason);
}

bool check_indexer(const gert::TilingContext& context, const IndexedProblem& attention, KlProblem& problem) {
    const gert::Shape& query = *shape_of(context, kIndexQuery);
    const gert::Shape& key = *shape_of(context, kIndexKey);
    const Layout layout = problem.sequences.query_layout;
    if (!check_rows("index_query", query, *shape_of(context, kQuery), layout, ", with the rows of query") ||
        !check_rows("index_key", key, *shape_of(context, kKey), layout, ", with the rows of key")) {
        return false;
    }
    const int64_t width = last_dim(query);
    const int64_t selections = heads_of(key);
    if (width < kWidthUnit || width > kMaxHeadDim || width % kWidthUnit != 0) {
        return refuse("index_query has a head width of ", width, "; allowed: a multiple of ", kWidthUnit, " up to ",
                      kMaxHeadDim);
    }
    if (last_dim(key) != width) {
        return refuse("index_key has shape ", key, "; allowed: a head width of ", width, ", as index_query has");
    }
    if (selections < 1 || attention.key_heads % selections != 0) {
        return refuse("index_key has ", selections, " heads; allowed: a divisor of key's ", attention.key_heads);
    }
    const int64_t heads = heads_of(query) / selections;
    if (heads < 1 || heads > kMaxHeadsPerGroup || heads_of(query) % selections != 0) {
        return refuse("index_query has ", heads_of(query), " heads and index_key has ", selections,
                      "; allowed: the same 1..", kMaxHeadsPerGroup, " query heads for each key head");
    }
    const int64_t key_heads = attention.key_heads / selections;
    if (key_heads * attention.heads_per_group > kMaxTargetHeads) {
        return refuse("query has ", key_heads * attention.heads_per_group, " heads for each head of index_key",
                      "; allowed: at most ", kMaxTargetHeads);
    }
    problem.selections = selections;
    problem.key_heads = static_cast<int32_t>(key_heads);
    problem.index_heads = static_cast<int32_t>(heads);
    problem.index_dim = static_cast<int32_t>(width);
    return check_shape("weights", shape_of(context, kWeights), without_last_axis(query),
                       ", index_query's without the last axis");
}

// The kernels number the heads of all keys with 32 bits.
bool check_key_count(const gert::Shape& key) {
    return without_last_axis(key).GetShapeSize() < INT32_MAX ||
           refuse("key has shape ", key, "; allowed: fewer than ", INT32_MAX, " heads over all its rows");
}

}  // namespace

StatisticsShapes::StatisticsShapes(const gert::Shape& query, int64_t key_heads, int64_t selections,
                                   const gert::Shape* picks)
    : by_row(rows_of(query)),
      by_selection(rows_of(query).AppendDim(selections)),
      target(picks == nullptr ? gert::Shape({0}) : *picks),
      lse(indexed::statistics_shape(query, key_heads)) {}

StatisticsShapes::StatisticsShapes(const gert::TilingContext& context, size_t first_optional, const KlProblem& problem)
    : StatisticsShapes(*shape_of(context, kQuery), problem.selections * problem.key_heads, problem.selections,
                       shape_of(context, first_optional + kPicksAt)) {}

bool check_shared_arguments(const gert::TilingContext& context, size_t first_optional, KlProblem& problem) {
    const gert::RuntimeAttrs& attributes = *context.GetAttrs();
    const gert::Shape& query = *shape_of(context, kQuery);
    const gert::Shape& key = *shape_of(context, kKey);
    const gert::Shape* picks = shape_of(context, first_optional + kPicksAt);
    IndexedProblem attention = IndexedProblem();
    problem = KlProblem();
    problem.sparse_count = kNotListed;
    problem.scale = *attributes.GetFloat(kScaleValue);
    problem.element = element_of(context.GetInputDesc(kQuery));
    if (!check_batch(context, first_optional, problem) ||
        !indexed::check_form(
            {*attributes.GetInt(kAttentionMode), query, key, shape_of(context, first_optional + kQueryRopeAt),
             shape_of(context, first_optional + kKeyRopeAt)},
            attention)) {
        return false;
    }
    problem.heads_per_group = static_cast<int32_t>(attention.heads_per_group);
    problem.head_dim = static_cast<int32_t>(attention.head_dim);
    problem.rope_dim = static_cast<int32_t>(attention.rope_dim);
    return check_indexer(context, attention, problem) && check_key_count(key) &&
           check_finite("scale_value", problem.scale) &&
           (picks == nullptr ||
            check_indices(*picks, query, problem.sequences.query_layout, problem.selections, 1, problem.sparse_count));
}

bool check_shared_values(const KlProblem& problem, size_t first_optional, const InputData& data) {
    const int32_t* query_lengths = data.integers(first_optional + kQueryLengthsAt);
    const int32_t* key_lengths = data.integers(first_optional + kKeyLengthsAt);
    return check_sequence_values(kAttentionKeyNames, problem.sequences, query_lengths, key_lengths, nullptr) &&
           (problem.sparse_count == kNotListed || check_index_values(problem.sequences, query_lengths, key_lengths,
                                                                     {data.integers(first_optional + kPicksAt),
                                                                      problem.selections * problem.sparse_count, 1}));
}

}  // namespace kl
}  // namespace aa
