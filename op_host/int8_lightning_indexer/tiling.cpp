#include "../../op_kernel/int8_lightning_indexer/int8_lightning_indexer_tiling.h"
#include "../common/indexer_plan.h"
#include "host.h"

namespace aa {
namespace int8_lightning_indexer {
namespace {

constexpr int64_t kBlock = 32;
constexpr int64_t kMaxCountWithTwoBuffers = 6144;
constexpr int64_t kHalfBytes = 2;
constexpr int64_t kRowBytes = kMaxHeadsPerGroup * kFloatBytes;

// The least that keeps the largest product finite in fp16. Of int8 data, every product but 0 is then a normal number.
int32_t product_shift(const IndexerProblem& problem) {
    constexpr int64_t kLargestHalf = 65504;
    const int64_t largest = problem.data == Element::kFp8 ? 448 : 128;
    int32_t shift = 0;
    while (largest * largest * problem.head_dim > kLargestHalf << shift) ++shift;
    return shift;
}

bool scales_lie_apart(const IndexerProblem& problem) {
    const int64_t page_bytes =
        problem.sequences.page_size * (problem.key_scale == Element::kHalf ? kHalfBytes : kFloatBytes);
    return problem.key_heads > 1 || page_bytes % kBlock != 0;
}

UbPlan plan_scorer(Int8LightningIndexerTiling& tiling) {
    const int64_t rows = tiling.indexer.work.block_rows;
    ScorerMemory& memory = tiling.memory;
    UbPlan plan;
    memory.sums = plan.take(rows * kKeyTile * kFloatBytes);
    memory.raw_scale_bytes = static_cast<uint32_t>(kKeyTile * (tiling.scales_lie_apart != 0 ? kBlock : kFloatBytes));
    memory.raw_scales = plan.take(int64_t{memory.scale_buffers} * memory.raw_scale_bytes);
    memory.scale_offsets = plan.take(kKeyTile * kFloatBytes);
    memory.packed_scales = plan.take(kKeyTile * kFloatBytes);
    memory.key_scales = plan.take(kKeyTile * kFloatBytes);
    memory.raw_factors = plan.take(2 * rows * kRowBytes);
    memory.factors = plan.take(2 * rows * kRowBytes);
    memory.band = plan.take(2 * kRowBytes);
    memory.peak = plan.take(kBlock);
    memory.mask = plan.take(kBlock);
    memory.weights = plan.take(kWeightsHeaderBytes + rows * kMaxBands * kMaxHeadsPerGroup * kHalfBytes);
    return plan;
}

}  // namespace

ge::graphStatus tile(gert::TilingContext* context) {
    IndexerProblem problem{};
    auto* tiling = context->GetTilingData<Int8LightningIndexerTiling>();
    if (tiling == nullptr || !check_arguments(*context, problem)) return ge::GRAPH_FAILED;

    Tiling& shared = tiling->indexer;
    const int64_t query_row_bytes =
        divide_up(problem.heads_per_group, 16) * 16 * divide_up(problem.head_dim, kBlock) * kBlock;
    describe_work(problem, query_row_bytes, kQueryBytes, shared);
    // Loading keys to L0 bounds this kernel, and a block that is cut between its rows loads them twice.
    shared.least_whole_rows = 32;
    shared.has_idle_vectors = 1;
    tiling->scales_lie_apart = scales_lie_apart(problem) ? 1 : 0;
    // The longest lists leave no room for two buffers of scales that lie apart.
    tiling->memory.scale_buffers =
        tiling->scales_lie_apart != 0 && problem.sparse_count > kMaxCountWithTwoBuffers ? 1 : kScaleBuffers;
    LaunchPlan plan(*context);
    // With a row or two for each worker, most blocks would be done in three pieces, and joining those costs more.
    if (shared.work.total_rows * shared.work.key_heads <= 2 * plan.cubes() * kWorkersPerCube)
        shared.short_row_steps *= 2;
    while (!plan_lists(plan_scorer(*tiling), kKeyTile * kFloatBytes, plan.ub_bytes(), shared)) {
        if (!drop_a_row(plan.ub_bytes(), shared)) return ge::GRAPH_FAILED;
    }
    tiling->data = problem.data;
    tiling->product_shift = product_shift(problem);
    tiling->weights = problem.weights;
    tiling->query_scale = problem.query_scale;
    tiling->key_scale = problem.key_scale;
    tiling->key_scale_page_stride = problem.key_scale_page_stride;
    tiling->bands =
        problem.weights == Element::kHalf && problem.query_scale == Element::kHalf ? kBandsOfHalves : kMaxBands;

    const int64_t cubes = cubes_for(shared, *context, plan.cubes());
    const int64_t workers = cubes * kWorkersPerCube;
    tiling->weights_offset =
        divide_up(plan_workspace(workers, tiling->bands, shared), kWeightsHeaderBytes) * kWeightsHeaderBytes;
    tiling->piece_bytes = kWeightsHeaderBytes + shared.work.block_rows * tiling->bands * kMaxHeadsPerGroup * kHalfBytes;
    plan.start_cores_together();
    return plan.launch(cubes, tiling->weights_offset + workers * kRoundsAhead * tiling->piece_bytes);
}

}  // namespace int8_lightning_indexer
}  // namespace aa
