// The tiling of the attention operators with 16-bit queries.
#pragma once

#include "../../op_kernel/common/indexed/problem.h"
#include "exe_graph/runtime/tiling_context.h"

namespace aa {
namespace indexed {

using Check = bool (*)(const gert::TilingContext&, IndexedProblem&);

// For rows that list all their keys.
ge::graphStatus tile_lists(gert::TilingContext& context, Check check_arguments);
ge::graphStatus tile_joined_keys(gert::TilingContext& context, Check check_arguments);

}  // namespace indexed
}  // namespace aa
