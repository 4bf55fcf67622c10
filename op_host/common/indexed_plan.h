// The tiling of the attention operators with 16-bit queries.
#pragma once

#include "../../op_kernel/common/indexed/problem.h"
#include "exe_graph/runtime/tiling_context.h"

namespace aa {
namespace indexed {

ge::graphStatus tile(gert::TilingContext& context,
                     bool (*check_arguments)(const gert::TilingContext&, IndexedProblem&));

}  // namespace indexed
}  // namespace aa
