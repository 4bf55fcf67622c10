// The part of the tiling that both indexers share: the work, the vector cores' lists and the workspace.
#pragma once

#include "../../op_kernel/common/indexer/tiling.h"
#include "indexer_problem.h"
#include "launch_plan.h"
#include "ub_plan.h"

namespace aa {
namespace indexer {

// Starts with the most rows to a block whose queries, of `query_row_bytes` each, fit in `query_bytes`.
void describe_work(const IndexerProblem& problem, int64_t query_row_bytes, int64_t query_bytes, Tiling& tiling);

// Places the lists after the scorer's buffers, which `plan` holds. During a step, the scorer also has `scorer_bytes` of
// the scratch buffer. Returns whether all fits.
bool plan_lists(UbPlan plan, int64_t scorer_bytes, uint64_t ub_bytes, Tiling& tiling);

// For when the lists did not fit. Refuses the call if no row is left.
bool drop_a_row(uint64_t ub_bytes, Tiling& tiling);

// As far as the shapes tell.
int64_t most_steps(const Tiling& tiling);

bool is_950(const gert::TilingContext& context);

// Each core that is started makes the launch longer, so none is that could get too little work.
int64_t cubes_for(const Tiling& tiling, const gert::TilingContext& context, int64_t available);

// Lays out a ring with `lines` for each row of a step, and the partial results. Returns where they end.
int64_t plan_workspace(int64_t workers, int32_t lines, Tiling& tiling, int32_t ring_depth = 4);

}  // namespace indexer
}  // namespace aa
