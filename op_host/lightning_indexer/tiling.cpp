#include "../../op_kernel/lightning_indexer/lightning_indexer_tiling.h"
#include "../common/indexer_plan.h"
#include "host.h"

namespace aa {
namespace lightning_indexer {
namespace {

constexpr int64_t kBlock = 32;
// Where the cube is the limit, a row more than its share delays a core by more than merging split rows does.
constexpr int32_t kLeastWholeRowsOfCube = 32;

UbPlan plan_head_sum(int64_t rows, HeadSumMemory& memory) {
    UbPlan plan;
    memory.chunks = plan.take(kFloatBytes * memory.slots * kSlotFloats);
    memory.raw_weights = plan.take(rows * kMaxHeadsPerGroup * kFloatBytes);
    memory.float_weights = plan.take(rows * kMaxHeadsPerGroup * kFloatBytes);
    memory.weights = plan.take(memory.slots > 0 ? 0 : rows * kMaxHeadsPerGroup * kBlock);
    return plan;
}

// On the 950, two slots' worth of heads let the keys load faster than the cube takes them. More rows would only
// leave their lists less room.
bool plan_ub(bool is_direct, uint64_t ub_bytes, LightningIndexerTiling& tiling) {
    Tiling& shared = tiling.indexer;
    HeadSumMemory& memory = tiling.head_sum;
    memory.slots = is_direct ? kMostSlots : 0;
    if (is_direct && shared.heads_per_group > kMaxHeadsPerGroup / 2) {
        shared.work.block_rows = std::min(shared.work.block_rows, 2);
    }
    // The scratch buffer holds the sums, and on the 910B the chunks after them.
    const int64_t scorer_bytes =
        kFloatBytes * (is_direct ? kMaxBlockRows * kScorePitch : kChunkFloats * (1 + kChunkBuffers));
    while (!plan_lists(plan_head_sum(shared.work.block_rows, memory), scorer_bytes, ub_bytes, shared)) {
        if (memory.slots > (shared.work.block_rows == 1 ? 1 : kMostSlots - 1)) {
            --memory.slots;
        } else if (!drop_a_row(ub_bytes, shared)) {
            return false;
        }
    }
    if (!is_direct) memory.chunks = shared.scoring.scratch + kChunkFloats * sizeof(float);
    return true;
}

// In a short call, blocks of fewer rows start the vector cores sooner, and leave each fewer pieces to merge.
void shrink_blocks(int64_t workers, Tiling& tiling) {
    constexpr int64_t kFewSteps = 16;
    if (most_steps(tiling) > kFewSteps * workers) return;
    WorkShape& work = tiling.work;
    const int64_t rows_each = std::max<int64_t>(work.total_rows * work.key_heads / workers, 1);
    work.block_rows = static_cast<int32_t>(std::min<int64_t>(work.block_rows, rows_each));
}

// With fewer or wider heads, the products' trip through L2 is not what bounds the exact scores. Values come from exact
// scores, so that they do not depend on the batch.
bool may_estimate(const IndexerProblem& problem) {
    return !problem.ordered && !problem.return_values && problem.heads_per_group > 16 &&
           problem.head_dim <= kUsualWidth && total_query_rows(problem.sequences) > problem.sequences.batch;
}

// Returns the size of the workspace, of which the exact scores need `exact_bytes`.
int64_t plan_estimates(const Tiling& exact, int64_t cubes, uint64_t ub_bytes, int64_t exact_bytes, EstimatePlan& plan) {
    constexpr int32_t kRingDepth = 16;  // The cube goes on while a vector core ends a block's rows.
    constexpr int64_t kPairsLostOnRow = 1500;
    constexpr int64_t kPairsLostOnCube = 16000;
    constexpr int64_t kCacheLine = 512;
    Tiling& first = plan.first_pass = exact;
    first.kept += kSpareKeys;
    first.least_whole_rows = kLeastWholeRowsOfCube;
    const int64_t scorer_bytes = kFloatBytes * std::max(kRoundingFloats, kBoundFloats);
    while (!plan_lists({}, scorer_bytes, ub_bytes, first)) {
        if (--first.work.block_rows == 0) return exact_bytes;
    }
    const int64_t workers = cubes * kWorkersPerCube;
    const int64_t groups = exact.work.total_rows * exact.work.key_heads;
    plan.groups_each = divide_up(groups, workers);
    plan.pairs_lost_on_row = kPairsLostOnRow;
    plan.pairs_lost_on_call = kPairsLostOnCube * cubes;

    int64_t end = std::max(exact_bytes, plan_workspace(workers, kWeightLines, first, kRingDepth));
    const auto take = [&end](int64_t bytes) {
        const int64_t begin = divide_up(end, kCacheLine) * kCacheLine;
        end = begin + bytes;
        return begin;
    };
    plan.weights = take(groups * kWeightLines * kMaxHeadsPerGroup * kFloatBytes / 2);
    plan.verdicts = take(workers * plan.groups_each * kFloatBytes);
    plan.doubts = take(groups * kDoubtWords * kFloatBytes);
    return end;
}

}  // namespace

ge::graphStatus tile(gert::TilingContext* context) {
    IndexerProblem problem{};
    auto* tiling = context->GetTilingData<LightningIndexerTiling>();
    if (tiling == nullptr || !check_arguments(*context, problem)) return ge::GRAPH_FAILED;

    Tiling& shared = tiling->indexer;
    describe_work(problem, 2 * divide_up(problem.heads_per_group, 16) * 16 * problem.head_dim, kQueryBlockBytes,
                  shared);
    LaunchPlan plan(*context);
    const bool is_direct = is_950(*context);
    if (is_direct) shared.least_whole_rows = kLeastWholeRowsOfCube;
    shrink_blocks(plan.cubes() * kWorkersPerCube, shared);
    if (!plan_ub(is_direct, plan.ub_bytes(), *tiling)) return ge::GRAPH_FAILED;
    const int64_t cubes = cubes_for(shared, *context, plan.cubes());
    plan.start_cores_together();
    int64_t bytes = plan_workspace(cubes * kWorkersPerCube, is_direct ? 0 : shared.heads_per_group, shared);
    tiling->estimates = {};
    if (!is_direct && may_estimate(problem)) {
        bytes = plan_estimates(shared, cubes, plan.ub_bytes(), bytes, tiling->estimates);
    }
    return plan.launch(cubes, bytes);
}

}  // namespace lightning_indexer
}  // namespace aa
