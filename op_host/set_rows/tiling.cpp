#include <cmath>

#include "../../op_kernel/row_quantize/row_quantize_tiling.h"
#include "../../op_kernel/set_rows/set_rows_tiling.h"
#include "../common/row_tiles.h"
#include "host.h"

namespace aa {
namespace set_rows {
namespace {

// Slots go to cores by their remainder. With an odd prime, slots a page or a sequence apart still reach every core.
int64_t odd_prime_up_to(int64_t limit) {
    for (const int64_t prime : {71, 67, 61, 59, 53, 47, 43, 41, 37, 31, 29, 23, 19, 17, 13, 11, 7, 5, 3}) {
        if (prime <= limit) return prime;
    }
    return 1;
}

// Each further core adds to the launch and takes from every core's share, so the best number grows as a square root.
int64_t useful_cores(const SetRowsProblem& problem) {
    constexpr double kLeastRowCost = 512;  // In elements: a narrow row still costs a load and a store.
    constexpr double kQuantisingCost = 4;
    constexpr double kCoreCost = 6144;
    auto row_cost = static_cast<double>(problem.lines * problem.width);
    if (problem.source == problem.target) row_cost /= kFloatBytes;
    row_cost = std::max(row_cost, kLeastRowCost) * (problem.scale == Element::kAbsent ? 1 : kQuantisingCost);
    const double cost = static_cast<double>(problem.rows) * row_cost;
    return std::min(static_cast<int64_t>(std::sqrt(cost / kCoreCost)), problem.rows);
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
    LaunchPlan plan(*context);
    return plan.launch(odd_prime_up_to(std::min(plan.vectors(), useful_cores(problem))), 0);
}

}  // namespace set_rows
}  // namespace aa
