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
constexpr int64_t kMostJoinedBeyond = 10 * kKeyTile;

bool plan_scoring(UbPlan plan, int64_t scorer_bytes, uint64_t ub_bytes, int64_t row_pairs, int64_t joined_pairs,
                  Tiling& tiling) {
    // The scorer and the selection take turns in one scratch buffer.
    const int64_t scratch_bytes = std::max(scorer_bytes, row_pairs * kPair);
    ScoringMemory& memory = tiling.scoring;
    memory.offsets = plan.take(kKeyTile * kFloatBytes);
    memory.positions = plan.take(kKeyTile * kFloatBytes);
    memory.mask_bytes = static_cast<int32_t>(joined_pairs / 8);
    memory.mask = plan.take(memory.mask_bytes);
    memory.header = plan.take(kHeaderFloats * kFloatBytes);
    UbPlan joining = plan;
    memory.scratch = plan.take(scratch_bytes);
    memory.rows = plan.take(tiling.work.block_rows * row_pairs * kPair);
    memory.row_pairs = static_cast<int32_t>(row_pairs);
    memory.scratch_floats = static_cast<int32_t>(scratch_bytes / kFloatBytes);
    joining.take(std::max(scratch_bytes, joined_pairs * kPair));
    memory.joined = joining.take(joined_pairs * kPair);
    memory.joined_pairs = static_cast<int32_t>(joined_pairs);
    return plan.fits_beside_select(ub_bytes) && joining.fits_beside_select(ub_bytes);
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
    tiling.short_row_steps = 8;
    tiling.has_idle_vectors = 0;
}

bool plan_lists(UbPlan plan, int64_t scorer_bytes, uint64_t ub_bytes, Tiling& tiling) {
    // The more room, the less often a row is pruned.
    const int64_t best = divide_up(tiling.kept, kLanes) * kLanes;
    for (int64_t pending = kMostPending; pending >= kLeastPending; pending -= kLanes) {
        const int64_t row_pairs = best + pending;
        // And the fewer selections it takes to join a row's pieces.
        int64_t joined_pairs = row_pairs + (tiling.ordered != 0 ? 0 : kMostJoinedBeyond);
        while (joined_pairs >= row_pairs &&
               !plan_scoring(plan, scorer_bytes, ub_bytes, row_pairs, joined_pairs, tiling)) {
            joined_pairs -= kKeyTile;
        }
        if (joined_pairs < row_pairs) continue;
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

bool is_950(const gert::TilingContext& context) {
    return platform_ascendc::PlatformAscendC(context.GetPlatformInfo()).GetCurNpuArch() == NpuArch::DAV_3510;
}

int64_t cubes_for(const Tiling& tiling, const gert::TilingContext& context, int64_t available) {
    constexpr int64_t kPicksWorthACube = 64 * 1024;
    constexpr int64_t kCubesForHbm = 16;
    constexpr int64_t kShortCallSteps = 512;
    const WorkShape& work = tiling.work;
    int64_t useful = divide_up(most_steps(tiling), kWorkersPerCube);
    if (tiling.unscored_keys > 0 && std::min(work.sequences.key_rows, work.max_keys) <= tiling.unscored_keys) {
        useful = divide_up(most_groups(work) * tiling.sparse_count, kPicksWorthACube);
    } else if (!is_950(context) && work.total_rows == work.sequences.batch && most_steps(tiling) <= kShortCallSteps) {
        // Single rows wait for HBM, which so many of a 910B's cube cores keep busy.
        useful = std::min(useful, kCubesForHbm);
    }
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
