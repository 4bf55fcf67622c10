#include "../../op_kernel/indexed_flash_attention/indexed_flash_attention_tiling.h"
#include "../common/flash_plan.h"
#include "../common/refusal.h"
#include "host.h"

namespace aa {
namespace indexed {
namespace {

constexpr int32_t kElementBytes = 2;
constexpr int32_t kTileLines = 16;
constexpr int32_t kSliceFloats = kTileLines * kKeyTile;
constexpr int32_t kBatchElements = 24 * (kLatentDim + kRopeDim);
constexpr int32_t kMaxHeadsForShortSteps = 32;

WorkShape describe_work(const IndexedProblem& problem) {
    const SequenceShape& sequences = problem.sequences;
    const bool no_pages = sequences.key_layout == Layout::kPaged && sequences.page_count == 0;
    return {sequences,
            problem.window,
            problem.key_heads,
            total_query_rows(sequences),
            no_pages || problem.sparse_count == 0 ? 0 : kMaxKeysPerRequest,
            problem.sparse_count * problem.sparse_block_size,
            1,
            static_cast<int32_t>(problem.heads_per_group),
            1,
            1};
}

void choose_sizes(const IndexedProblem& problem, flash::CoreTiling& core) {
    core.work = describe_work(problem);
    core.team = 1;
    core.keys_per_index = static_cast<int32_t>(problem.sparse_block_size);
    core.heads_per_group = core.block_lines = static_cast<int32_t>(problem.heads_per_group);
    core.depth = static_cast<int32_t>(problem.head_dim + problem.rope_dim);
    core.width = core.pitch = static_cast<int32_t>(problem.head_dim);
    core.operand_bytes = kElementBytes;
    core.output = problem.element;
    // Short steps share the work out more evenly and keep less in L2, but each must be accumulated for every head.
    core.step_keys = core.block_lines <= kMaxHeadsForShortSteps ? kKeyTile / 2 : kKeyTile;
    core.tile_lines = kTileLines;
    core.slice_lines = std::min(core.block_lines, kSliceFloats / core.pitch / 8 * 8);
}

}  // namespace

ge::graphStatus tile(gert::TilingContext* context) {
    auto* tiling = context->GetTilingData<IndexedFlashAttentionTiling>();
    if (tiling == nullptr || !check_arguments(*context, tiling->problem)) return ge::GRAPH_FAILED;
    flash::CoreTiling& core = tiling->core;
    choose_sizes(tiling->problem, core);

    LaunchPlan plan(*context);
    UbPlan ub;
    flash::plan_memory(core, ub);
    tiling->batch_elements = kBatchElements;
    tiling->memory.batches = ub.take(int64_t{flash::kSlots} * kBatchElements * kElementBytes);
    tiling->memory.key_bias = ub.take(kFloatBytes * flash::kSlots * kKeyTile);
    tiling->memory.ending = ub.take(kFloatBytes * kEndingFloats);
    if (!ub.fits(plan.ub_bytes())) {
        refuse("the kernel does not fit this chip's ", plan.ub_bytes(), " bytes of UB");
        return ge::GRAPH_FAILED;
    }
    const int64_t workers = plan.cubes() * kWorkersPerCube;
    tiling->gathered_offset = flash::plan_workspace(core, workers);
    const int64_t gathered_bytes = workers * kGatherSlots * (core.depth + core.width) * core.step_keys * kElementBytes;
    plan.start_cores_together();
    return plan.launch(plan.cubes(), tiling->gathered_offset + gathered_bytes);
}

}  // namespace indexed
}  // namespace aa
