#include "../../op_kernel/int8_flash_attention/int8_flash_attention_tiling.h"
#include "../common/launch_plan.h"
#include "../common/refusal.h"
#include "../common/ub_plan.h"
#include "host.h"

namespace aa {
namespace attention {
namespace {

constexpr int64_t kBlock = 32;
constexpr int64_t kLanes = 64;
constexpr int64_t kProductElements = int64_t{128} * 128;  // One of L0C's two buffers.

bool plan_memory(Int8FlashAttentionTiling& tiling, uint64_t ub_bytes) {
    const int64_t lines = tiling.tile_lines;
    tiling.state_floats = kStatisticsFloats + tiling.block_lines * tiling.pitch;
    tiling.arrival_bytes =
        static_cast<int32_t>(std::max<int64_t>(int64_t{2} * kGatherBytes, tiling.state_floats * kFloatBytes));
    tiling.spread_floats =
        static_cast<int32_t>(std::max<int64_t>((lines + 2) * kLanes, kMaxLines * kBlock / kFloatBytes));
    VectorMemory& memory = tiling.memory;
    UbPlan plan;
    // The scores come first and their operands last, in another bank, so that neither waits for the other.
    memory.scores = plan.take(kSlots * lines * kKeyTile * kFloatBytes);
    memory.arrivals = plan.take(tiling.arrival_bytes);
    memory.state = plan.take(tiling.state_floats * kFloatBytes);
    memory.probabilities = plan.take(lines * kKeyTile);
    memory.spread = plan.take(tiling.spread_floats * kFloatBytes);
    memory.partial = plan.take(lines * kLanes * kFloatBytes);
    memory.key_scales = plan.take(kKeyTile * kFloatBytes);
    memory.value_scales = plan.take(kKeyTile * kFloatBytes);
    memory.key_bias = plan.take(kKeyTile * kFloatBytes);
    memory.query_scales = plan.take(kMaxLines * kFloatBytes);
    memory.line_rows = plan.take(kMaxLines * kFloatBytes);
    memory.lanes = plan.take(kLanes * kFloatBytes);
    memory.steps = plan.take(kFloatBytes * kSlots * kStepFloats);
    memory.totals = plan.take(kStatisticsFloats * kFloatBytes);
    memory.weights = plan.take(kFloatBytes * 2 * kMaxLines);
    return plan.fits(ub_bytes);
}

// Longer tiles spread each vector instruction's start-up, and larger blocks each load of keys.
bool choose_sizes(Int8FlashAttentionTiling& tiling, uint64_t ub_bytes) {
    const AttentionProblem& problem = tiling.problem;
    const int64_t most_rows = problem.sparse_count < 0 ? std::max<int64_t>(problem.sequences.query_rows, 1) : 1;
    // A tile's 64-key groups must lie within an instruction's 8-bit repeat stride.
    for (const int32_t tile_lines : {24, 16, 8}) {
        tiling.tile_lines = tile_lines;
        for (int64_t tiles = std::min<int64_t>(kMaxLines, kProductElements / tiling.pitch) / tile_lines; tiles > 0;
             --tiles) {
            const int64_t rows =
                std::min(most_rows, std::max<int64_t>(tiles * tile_lines / problem.heads_per_group, 1));
            tiling.work.block_rows = static_cast<int32_t>(rows);
            tiling.block_lines = static_cast<int32_t>(rows * problem.heads_per_group);
            if (plan_memory(tiling, ub_bytes)) return true;
        }
    }
    return refuse("a group of ", problem.heads_per_group, " heads does not fit this chip's ", ub_bytes, " bytes of UB");
}

WorkShape describe_work(const AttentionProblem& problem) {
    const SequenceShape& sequences = problem.sequences;
    const bool no_pages = sequences.key_layout == Layout::kPaged && sequences.page_count == 0;
    const bool nothing_to_see = no_pages || problem.sparse_count == 0 || problem.mask.rows == 0;
    // Global probabilities need a row's whole sum first, so they take two passes on one core.
    const bool global = problem.global_probs != 0;
    return {sequences,
            problem.window,
            problem.key_heads,
            total_query_rows(sequences),
            nothing_to_see ? 0 : std::min(kMaxKeysPerRequest, problem.mask.keys),
            problem.sparse_count < 0 ? kNotListed : problem.sparse_count,
            1,
            static_cast<int32_t>(problem.heads_per_group),
            global ? 2 : 1,
            global ? 0 : 1};
}

}  // namespace

ge::graphStatus tile(gert::TilingContext* context) {
    auto* tiling = context->GetTilingData<Int8FlashAttentionTiling>();
    if (tiling == nullptr || !check_arguments(*context, tiling->problem)) return ge::GRAPH_FAILED;
    const AttentionProblem& problem = tiling->problem;
    tiling->work = describe_work(problem);
    tiling->pitch = static_cast<int32_t>(divide_up(problem.head_dim, kBlock) * kBlock);
    tiling->logit_factor = problem.query_scale.value * problem.key_scale.value * problem.softmax_scale;
    tiling->output_factor = problem.value_scale.value / (127.0F * problem.output_scale);

    LaunchPlan plan(*context);
    if (!choose_sizes(*tiling, plan.ub_bytes())) return ge::GRAPH_FAILED;
    const int64_t workers = plan.cubes() * kWorkersPerCube;
    tiling->slot_bytes =
        divide_up(tiling->block_lines * (kKeyTile * (kFloatBytes + 1) + tiling->pitch * kFloatBytes), 512) * 512;
    tiling->partials_offset = workers * kSlots * tiling->slot_bytes;
    plan.start_cores_together();
    return plan.launch(plan.cubes(),
                       tiling->partials_offset + workers * kPiecesPerWorker * tiling->state_floats * kFloatBytes);
}

}  // namespace attention
}  // namespace aa
