#include "indexer_plan.h"

#include <algorithm>

#include "refusal.h"
#include "sequences.h"

namespace aa {
namespace indexer {
namespace {

constexpr int64_t kPair = 2 * kFloatBytes;
constexpr int64_t kSortGroup = 32;
constexpr int64_t kLanes = 64;
constexpr int64_t kMergeWays = 4;
constexpr int64_t kPairsPerBlock = 4;

bool plan_scoring(UbPlan plan, int64_t scorer_bytes, uint64_t ub_bytes, int64_t row_pairs, Tiling& tiling) {
    // The scorer and the sorting take turns in one scratch buffer.
    const int64_t scratch_bytes = std::max(scorer_bytes, row_pairs * kPair);
    ScoringMemory& memory = tiling.scoring;
    memory.scratch = plan.take(scratch_bytes);
    memory.offsets = plan.take(kKeyTile * kFloatBytes);
    memory.positions = plan.take(kKeyTile * kFloatBytes);
    memory.mask_bytes = static_cast<int32_t>((row_pairs <= kMostPruned ? row_pairs : kKeyTile) / 8);
    memory.mask = plan.take(memory.mask_bytes);
    memory.header = plan.take(kHeaderFloats * kFloatBytes);
    memory.rows = plan.take(tiling.work.block_rows * row_pairs * kPair);
    memory.row_pairs = static_cast<int32_t>(row_pairs);
    memory.scratch_floats = static_cast<int32_t>(scratch_bytes / kFloatBytes);
    return plan.fits_beside_select(ub_bytes);
}

bool plan_merging(uint64_t ub_bytes, Tiling& tiling) {
    const int64_t bytes = tiling.list_floats * kFloatBytes + kMergeWays * (kWindowMargin + kPairsPerBlock) * kPair;
    MergingMemory& memory = tiling.merging;
    UbPlan plan;
    memory.headers = plan.take(kMergeWays * kHeaderFloats * kFloatBytes);
    memory.header = plan.take(kHeaderFloats * kFloatBytes);
    memory.windows = plan.take(bytes);
    memory.merged = plan.take(bytes);
    memory.floats = static_cast<int32_t>(bytes / kFloatBytes);
    return plan.fits_beside_select(ub_bytes);
}

}  // namespace

void describe_work(const IndexerProblem& problem, int64_t query_row_bytes, int64_t query_bytes, Tiling& tiling) {
    // The more rows a block has, the less often each key is loaded.
    const int64_t rows = std::min<int64_t>(
        {kMaxBlockRows, query_bytes / query_row_bytes, std::max<int64_t>(problem.sequences.query_rows, 1)});
    tiling.work = {problem.sequences,
                   problem.window,
                   problem.key_heads,
                   total_query_rows(problem.sequences),
                   kMaxKeysPerRequest,
                   kNotListed,
                   static_cast<int32_t>(rows),
                   kKeyLoadCost,
                   1,
                   1};
    tiling.key_page_stride = problem.key_page_stride;
    tiling.heads_per_group = static_cast<int32_t>(problem.heads_per_group);
    tiling.head_dim = static_cast<int32_t>(problem.head_dim);
    tiling.sparse_count = static_cast<int32_t>(problem.sparse_count);
    tiling.list_floats = static_cast<int32_t>(divide_up(problem.sparse_count, kSortGroup) * kSortGroup * 2);
    tiling.return_values = problem.return_values ? 1 : 0;
    tiling.ordered = problem.ordered ? 1 : 0;
    tiling.step_keys = kKeyTile;
    tiling.least_whole_rows = 3;
    tiling.prunes_whole_rows_only = 0;
}

bool plan_lists(UbPlan plan, int64_t scorer_bytes, uint64_t ub_bytes, Tiling& tiling) {
    // The more room, the less often a row is pruned.
    const int64_t best = divide_up(tiling.sparse_count, kLanes) * kLanes;
    const int64_t least = best + kLeastPending;
    const int64_t most = std::max(least, std::min<int64_t>(best + kMostPending, kMostPruned));
    for (int64_t row_pairs = most; row_pairs >= least; row_pairs -= kLanes) {
        if (plan_scoring(plan, scorer_bytes, ub_bytes, row_pairs, tiling)) return plan_merging(ub_bytes, tiling);
    }
    return false;
}

bool drop_a_row(uint64_t ub_bytes, Tiling& tiling) {
    return --tiling.work.block_rows > 0 || refuse("sparse_count is ", tiling.sparse_count,
                                                  ", which does not fit this chip's ", ub_bytes, " bytes of UB");
}

int64_t most_steps(const Tiling& tiling) {
    constexpr int64_t kPlenty = 1 << 16;  // Keeps the product from overflowing.
    const WorkShape& work = tiling.work;
    return std::min(work.total_rows, kPlenty) * std::min(work.key_heads, kPlenty) *
           divide_up(std::min(work.sequences.key_rows, work.max_keys), tiling.step_keys);
}

int64_t cubes_for(const Tiling& tiling, int64_t available) {
    return std::max<int64_t>(std::min(available, divide_up(most_steps(tiling), kWorkersPerCube)), 1);
}

int64_t plan_workspace(int64_t workers, int32_t lines, Tiling& tiling) {
    // A deeper ring evens out the vector cores' bursts of sorting, as long as all the rings stay in L2.
    tiling.slot_floats = tiling.work.block_rows * lines * kKeyTile;
    tiling.ring_depth = tiling.slot_floats * kFloatBytes > int64_t{256} * 1024 ? 3 : 4;
    const int64_t ring_bytes = workers * tiling.ring_depth * tiling.slot_floats * kFloatBytes;
    tiling.partials_offset = ring_bytes;
    const int64_t lists = workers * (1 + kPiecesPerWorker * tiling.work.block_rows);
    return ring_bytes + lists * (kHeaderFloats + tiling.list_floats) * kFloatBytes;
}

}  // namespace indexer
}  // namespace aa
