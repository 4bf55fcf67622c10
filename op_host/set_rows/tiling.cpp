#include "../../op_kernel/row_quantize/row_quantize_tiling.h"
#include "../../op_kernel/set_rows/set_rows_tiling.h"
#include "../common/cache_write.h"
#include "../common/row_tiles.h"
#include "host.h"

namespace aa {
namespace set_rows {
namespace {

double row_cost(const SetRowsProblem& problem) {
    constexpr double kLeastRowCost = 512;  // A narrow row still costs a load and a store.
    auto cost = static_cast<double>(problem.lines * problem.width);
    if (problem.source == problem.target) cost /= kFloatBytes;
    return std::max(cost, kLeastRowCost) * (problem.scale == Element::kAbsent ? 1 : kQuantisingCost);
}

}  // namespace

ge::graphStatus tile(gert::TilingContext* context) {
    auto* tiling = context->GetTilingData<SetRowsTiling>();
    if (tiling == nullptr || !check_arguments(*context, tiling->problem)) return ge::GRAPH_FAILED;
    const SetRowsProblem& problem = tiling->problem;
    const bool quantises = problem.scale != Element::kAbsent;
    const int64_t unquantised = problem.source == problem.target ? kTileElements * kFloatBytes : kTileElements;
    const int64_t elements = quantises ? row_quantize::kTileElements : unquantised;
    const int64_t columns = tile_columns(problem.width, quantises ? row_quantize::kMaxTileColumns : elements);
    const int64_t lines = std::max<int64_t>(std::min(problem.lines, elements / columns), 1);
    // Each row is a store. While those fill the pipe's queue, the scalar unit cannot ask for the next rows.
    const int64_t most_rows = quantises ? kMaxTileRows : 8;
    tiling->tile_rows = static_cast<int32_t>(std::min<int64_t>(elements / columns / lines, most_rows));
    tiling->tile_lines = static_cast<int32_t>(lines);
    tiling->tile_columns = static_cast<int32_t>(columns);
    tiling->quantised = quantised_types(problem.source, problem.target);
    return launch_slot_owners(*context, problem.indices.rows, row_cost(problem));
}

}  // namespace set_rows
}  // namespace aa
