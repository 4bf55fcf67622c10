#include "../../op_kernel/indexed_flash_attention/indexed_flash_attention_tiling.h"
#include "../common/flash_plan.h"
#include "../common/refusal.h"
#include "host.h"

namespace aa {
namespace indexed_flash_attention {
namespace {

constexpr int32_t kElementBytes = 2;
constexpr int32_t kTileLines = 16;
constexpr int32_t kBatchElements = 24 * (kLatentDim + kRopeDim);
constexpr int64_t kMaxCachedBytes = int64_t{64} << 20;

WorkShape describe_work(const IndexedProblem& problem, int32_t sharers) {
    const SequenceShape& sequences = problem.sequences;
    const bool no_pages = sequences.key_layout == Layout::kPaged && sequences.page_count == 0;
    return {sequences,
            problem.window,
            problem.key_heads * sharers,
            total_query_rows(sequences),
            no_pages || problem.sparse_count == 0 ? 0 : kMaxKeysPerRequest,
            problem.sparse_count * problem.sparse_block_size,
            1,
            static_cast<int32_t>(problem.heads_per_group / sharers),
            1,
            1};
}

void choose_sizes(const IndexedProblem& problem, flash::CoreTiling& core) {
    // Two workers on one step halve the time until it is done, and what the steps in flight keep in L2.
    core.team = core.key_sharers = problem.heads_per_group % 2 == 0 ? 2 : 1;
    core.work = describe_work(problem, core.key_sharers);
    core.keys_per_index = static_cast<int32_t>(problem.sparse_block_size);
    core.heads_per_group = core.block_lines = core.work.row_cost;
    core.depth = static_cast<int32_t>(problem.head_dim + problem.rope_dim);
    core.width = core.pitch = static_cast<int32_t>(problem.head_dim);
    core.output = problem.element;
    core.step_keys = kKeyTile / 2 * core.team;
    core.tile_lines = kTileLines;
}

// In a large decode batch no key is read twice, and the keys would push the workspace out of L2.
bool streams_keys(const IndexedProblem& problem, const flash::CoreTiling& core) {
    const double keys =
        static_cast<double>(core.work.total_rows * problem.key_heads) * static_cast<double>(core.work.listed_keys);
    return core.work.total_rows <= problem.sequences.batch && keys * core.depth * kElementBytes > kMaxCachedBytes;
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
    tiling->memory.outgoing_bias = ub.take(kFloatBytes * kKeyTile);
    tiling->memory.incoming_bias = ub.take(kFloatBytes * kKeyTile);
    tiling->memory.ending = ub.take(kFloatBytes * kEndingFloats);
    if (!ub.fits(plan.ub_bytes())) {
        refuse("the kernel does not fit this chip's ", plan.ub_bytes(), " bytes of UB");
        return ge::GRAPH_FAILED;
    }
    const int64_t workers = plan.cubes() * kWorkersPerCube;
    tiling->gathered_offset = flash::plan_workspace(core, workers);
    tiling->gathered_bytes = int64_t{kBiasColumns + core.depth + core.width} * core.step_keys * kElementBytes;
    tiling->bypasses_l2 = streams_keys(tiling->problem, core) ? 1 : 0;
    plan.start_cores_together();
    return plan.launch(plan.cubes(),
                       tiling->gathered_offset + workers / core.team * kGatherSlots * tiling->gathered_bytes);
}

}  // namespace indexed_flash_attention
}  // namespace aa
