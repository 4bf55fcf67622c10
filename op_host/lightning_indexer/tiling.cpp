#include "host.h"
#include "selection_plan.h"

namespace aa {
namespace indexer {
namespace {

constexpr int64_t kBlock = 32;

UbPlan plan_head_sum(int64_t rows, HeadSumMemory& memory) {
    UbPlan plan;
    memory.chunks = plan.take(kFloatBytes * kChunkBuffers * kChunkFloats);
    memory.raw_weights = plan.take(rows * kMaxHeadsPerGroup * kFloatBytes);
    memory.float_weights = plan.take(rows * kMaxHeadsPerGroup * kFloatBytes);
    memory.weights = plan.take(rows * kMaxHeadsPerGroup * kBlock);
    return plan;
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
    while (!plan_lists(plan_head_sum(shared.work.block_rows, tiling->head_sum), plan.ub_bytes(), shared)) {
        if (!drop_a_row(plan.ub_bytes(), shared)) return ge::GRAPH_FAILED;
    }
    plan.start_cores_together();
    return plan.launch(plan.cubes(), plan_workspace(plan.cubes() * kWorkersPerCube, shared.heads_per_group, shared));
}

}  // namespace indexer
}  // namespace aa
