// The checks that the indexer's loss shares with its gradient.
#pragma once

#include "../../op_kernel/common/kl/problem.h"
#include "exe_graph/runtime/infer_datatype_context.h"
#include "exe_graph/runtime/infer_shape_context.h"
#include "exe_graph/runtime/tiling_context.h"
#include "input_data.h"

namespace aa {
namespace kl {

// Both operators start with these inputs and attributes.
enum SharedInput : uint8_t { kIndexQuery, kIndexKey, kWeights, kQuery, kKey, kSharedInputs };
enum SharedAttribute : uint8_t {
    kScaleValue,
    kAttentionMode,
    kLayoutQuery,
    kLayoutKv,
    kSparseMode,
    kPreTokens,
    kNextTokens,
    kSharedAttributes
};
// And their optional inputs start with these, counted from the first.
enum OptionalInput : uint8_t { kPicksAt, kQueryLengthsAt, kKeyLengthsAt, kQueryRopeAt, kKeyRopeAt };

// What the loss returns for its gradient. Sizes may be unknown.
struct StatisticsShapes {
    gert::Shape by_row;
    gert::Shape by_selection;
    gert::Shape target;
    gert::Shape lse;  // Whether or not it is returned.

    StatisticsShapes(const gert::Shape& query, int64_t key_heads, int64_t selections, const gert::Shape* picks);
    StatisticsShapes(const gert::TilingContext& context, size_t first_optional, const KlProblem& problem);
    gert::Shape attention_lse() const { return target.GetDimNum() == 1 ? lse : gert::Shape({0}); }
};

// Starts the problem afresh.
bool check_shared_arguments(const gert::TilingContext& context, size_t first_optional, KlProblem& problem);
bool check_shared_values(const KlProblem& problem, size_t first_optional, const InputData& data);

}  // namespace kl
}  // namespace aa
