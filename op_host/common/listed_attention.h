// The checks and inference that sparse_flash_attention shares with its form for packed caches and its backward pass.
#pragma once

#include "../../op_kernel/common/indexed/problem.h"
#include "../../op_kernel/common/packed_rows.h"
#include "attention.h"
#include "exe_graph/runtime/infer_datatype_context.h"
#include "exe_graph/runtime/infer_shape_context.h"
#include "exe_graph/runtime/tiling_context.h"
#include "input_data.h"

namespace aa {
namespace indexed {

// The places of the arguments that both operators have. Their first inputs are query and key, and their outputs are
// attention_out, softmax_max and softmax_sum.
struct ListedArguments {
    size_t sparse_indices;
    size_t block_table;
    size_t query_lengths;
    size_t key_lengths;
    size_t sinks;
};

// Both start with these attributes.
enum ListedAttribute : uint8_t {
    kScale,
    kBlockSize,
    kQueryLayout,
    kKeyLayout,
    kMaskMode,
    kBefore,
    kAfter,
    kForm,
    kStatistics
};

// What attention_mode decides about. Absent tensors are null.
struct Form {
    int64_t mode;
    const gert::Shape& query;
    const gert::Shape& key;
    const gert::Shape* query_rope;
    const gert::Shape* key_rope;
};

// [B, N2, S1, group] or [N2, T, group]. Sizes may be unknown.
gert::Shape statistics_shape(const gert::Shape& query, int64_t key_heads);

// Gives the heads and their widths, once the ranks have passed.
bool check_form(const Form& form, IndexedProblem& problem);
// These two need only query, key and the attributes before kForm.
IndexedProblem listed_problem(const gert::TilingContext& context);
bool check_picks(const gert::TilingContext& context, size_t sparse_indices, IndexedProblem& problem);

// Starts the problem afresh, with the layouts and lengths.
bool check_batch(const gert::TilingContext& context, const ListedArguments& places, IndexedProblem& problem);
// Once the heads are known.
bool check_lists(const gert::TilingContext& context, const ListedArguments& places, IndexedProblem& problem);
bool check_listed_values(const IndexedProblem& problem, const ListedArguments& places, const InputData& data);

template <typename Row>
PackedRow packed_row(Element element, bool has_exponents) {
    return {element,         Row::kBytes,  Row::kLatents, Row::kTile, has_exponents ? 1 : 0,
            Row::kLatentsAt, Row::kRopeAt, Row::kScalesAt};
}

// The output is as wide as the query, unless `width` is positive.
ge::graphStatus infer_listed_shapes(gert::InferShapeContext& context, int64_t width);
// Of every operator whose first output has the query's dtype, and whose others are fp32 statistics.
ge::graphStatus infer_dtypes(gert::InferDataTypeContext& context, size_t outputs);

}  // namespace indexed
}  // namespace aa
