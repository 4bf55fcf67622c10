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
    memory.mask_bytes = static_cast<int32_t>(row_pairs / 8);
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

int64_t most_groups(const WorkShape& work) {
    constexpr int64_t kPlenty = 1 << 16;  // Keeps products from overflowing.
    return std::min(work.total_rows, kPlenty) * std::min(work.key_heads, kPlenty);
}

int32_t unscored_keys(const IndexerProblem& problem) {
    if (problem.ordered || problem.return_values) return 0;
    const bool is_narrow = problem.window.before + problem.window.after < problem.sparse_count;
    return static_cast<int32_t>(is_narrow ? kMaxKeysPerRequest : problem.sparse_count);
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
    tiling.kept = tiling.sparse_count;
    tiling.unscored_keys = unscored_keys(problem);
    tiling.return_values = problem.return_values ? 1 : 0;
    tiling.ordered = problem.ordered ? 1 : 0;
    tiling.step_keys = kKeyTile;
    tiling.least_whole_rows = 3;
    tiling.prunes_whole_rows_only = 0;
}

bool plan_lists(UbPlan plan, int64_t scorer_bytes, uint64_t ub_bytes, Tiling& tiling) {
    // The more room, the less often a row is pruned.
    const int64_t best = divide_up(tiling.kept, kLanes) * kLanes;
    for (int64_t pending = kMostPending; pending >= kLeastPending; pending -= kLanes) {
        if (!plan_scoring(plan, scorer_bytes, ub_bytes, best + pending, tiling)) continue;
        tiling.slack = static_cast<int32_t>(std::min<int64_t>(tiling.kept / 2, pending / 3));
        const int64_t listed = tiling.kept + (tiling.ordered != 0 ? 0 : tiling.slack);
        tiling.list_floats = static_cast<int32_t>(divide_up(listed, kSortGroup) * kSortGroup * 2);
        return plan_merging(ub_bytes, tiling);
    }
    return false;
}

bool drop_a_row(uint64_t ub_bytes, Tiling& tiling) {
    return --tiling.work.block_rows > 0 || refuse("sparse_count is ", tiling.sparse_count,
                                                  ", which does not fit this chip's ", ub_bytes, " bytes of UB");
}

int64_t most_steps(const Tiling& tiling) {
    const WorkShape& work = tiling.work;
    return most_groups(work) * divide_up(std::min(work.sequences.key_rows, work.max_keys), tiling.step_keys);
}

int64_t cubes_for(const Tiling& tiling, int64_t available) {
    constexpr int64_t kPicksWorthACube = 64 * 1024;
    const WorkShape& work = tiling.work;
    const bool scores = std::min(work.sequences.key_rows, work.max_keys) > tiling.unscored_keys;
    const int64_t useful = scores || tiling.unscored_keys == 0
                               ? divide_up(most_steps(tiling), kWorkersPerCube)
                               : divide_up(most_groups(work) * tiling.sparse_count, kPicksWorthACube);
    return std::max<int64_t>(std::min({available, useful, kMostWorkers / kWorkersPerCube}), 1);
}

int64_t plan_workspace(int64_t workers, int32_t lines, Tiling& tiling, int32_t ring_depth) {
    // A deeper ring evens out the vector cores' bursts of sorting, as long as all the rings stay in L2.
    tiling.slot_floats = tiling.work.block_rows * lines * kKeyTile;
    tiling.ring_depth = tiling.slot_floats * kFloatBytes > int64_t{256} * 1024 ? 3 : ring_depth;
    const int64_t ring_bytes = workers * tiling.ring_depth * tiling.slot_floats * kFloatBytes;
    tiling.partials_offset = ring_bytes;
    const int64_t pieces = workers * kPiecesPerWorker * tiling.work.block_rows;
    // Sorted lists have a spare one for each worker, and unsorted ones a trimmed copy each.
    const int64_t floats = tiling.ordered != 0 ? (workers + pieces) * (kHeaderFloats + tiling.list_floats)
                                               : 2 * pieces * (kUnsortedHeaderFloats + tiling.list_floats);
    return ring_bytes + floats * kFloatBytes;
}

}  // namespace indexer
}  // namespace aa
