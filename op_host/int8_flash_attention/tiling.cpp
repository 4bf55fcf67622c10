#include "../../op_kernel/int8_flash_attention/int8_flash_attention_tiling.h"
#include "../common/flash_plan.h"
#include "../common/refusal.h"
#include "host.h"

namespace aa {
namespace int8_flash_attention {
namespace {

constexpr int64_t kBlock = 32;
constexpr int64_t kLanes = 64;

constexpr int32_t kMaxTeamLines = flash::kMaxLinesBesideWidening / 2;
constexpr int32_t kMaxTeamWidth = 128;

bool plan_memory(Int8FlashAttentionTiling& tiling, int32_t slice_limit, uint64_t ub_bytes) {
    VectorMemory& memory = tiling.memory;
    const AttentionProblem& problem = tiling.problem;
    const int32_t width = tiling.core.width;
    const bool is_listed = problem.sparse_count >= 0;
    UbPlan plan;
    tiling.inbox_bytes = 2 * kGatherBytes + static_cast<int32_t>(flash::round_up(tiling.core.block_lines, 8) * kBlock);
    flash::plan_memory(tiling.core, plan, tiling.inbox_bytes, slice_limit);
    memory.inbox = tiling.core.memory.probabilities;
    memory.token_scales = plan.take(kFloatBytes * 2 * kKeyTile);
    memory.key_bias = plan.take((is_listed ? flash::kGatherSlots : 1) * kFloatBytes * kKeyTile);
    memory.unsound_keys = plan.take(kKeyTile * kFloatBytes);
    memory.query_scales = plan.take(flash::kMaxLines * kFloatBytes);
    memory.line_rows = plan.take(flash::kMaxLines * kFloatBytes);
    memory.lanes = plan.take(kLanes * kFloatBytes);
    memory.totals = plan.take(flash::kStatisticsFloats * kFloatBytes);
    memory.value_channels = plan.take(width * kFloatBytes);
    tiling.float_query_floats =
        problem.float_scores != 0 ? flash::kSlots * flash::kMaxLines + (1 + 2 * kQueriesAtOnce) * width : 0;
    memory.float_queries = plan.take(tiling.float_query_floats * kFloatBytes);
    memory.list = is_listed ? plan.take(kKeyTile * kFloatBytes) : 0;
    memory.batches = is_listed ? plan.take(kBatchBytes) : 0;
    return plan.fits(ub_bytes);
}

// Longer tiles spread each vector instruction's start-up, and larger blocks each load of keys.
bool choose_sizes(Int8FlashAttentionTiling& tiling, uint64_t ub_bytes) {
    const AttentionProblem& problem = tiling.problem;
    const int64_t most_rows = problem.sparse_count < 0 ? std::max<int64_t>(problem.sequences.query_rows, 1) : 1;
    flash::CoreTiling& core = tiling.core;
    // A tile's repeats must fit an instruction's 8-bit count.
    for (const int32_t tile_lines : {24, 16, 8}) {
        core.tile_lines = tile_lines;
        for (int64_t tiles = flash::kMaxLinesBesideWidening / tile_lines; tiles > 0; --tiles) {
            const int64_t rows =
                std::min(most_rows, std::max<int64_t>(tiles * tile_lines / problem.heads_per_group, 1));
            core.work.block_rows = static_cast<int32_t>(rows);
            core.block_lines = static_cast<int32_t>(rows * problem.heads_per_group);
            for (int32_t slice_limit = core.block_lines; slice_limit > 0; slice_limit = (slice_limit - 1) / 8 * 8) {
                if (plan_memory(tiling, slice_limit, ub_bytes)) return true;
            }
        }
    }
    return refuse("a group of ", problem.heads_per_group, " heads does not fit this chip's ", ub_bytes, " bytes of UB");
}

// Two key heads side by side make longer rows, which load faster, and keep a cube core's two workers in step.
bool suits_teams(const flash::CoreTiling& core) {
    return core.work.key_heads % 2 == 0 && core.work.listed_keys == kNotListed && core.block_lines <= kMaxTeamLines &&
           core.width == core.pitch && core.width <= kMaxTeamWidth;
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
    flash::CoreTiling& core = tiling->core;
    core.work = describe_work(problem);
    core.step_keys = kKeyTile;
    core.key_sharers = 1;
    core.keys_per_index = 1;
    core.heads_per_group = static_cast<int32_t>(problem.heads_per_group);
    core.depth = core.width = static_cast<int32_t>(problem.head_dim);
    core.pitch = static_cast<int32_t>(flash::round_up(problem.head_dim, kBlock));
    core.output = problem.output;
    tiling->logit_factor = problem.query_scale.value * problem.key_scale.value * problem.softmax_scale;
    tiling->output_factor = problem.value_scale.value / (127.0F * problem.output_scale);

    LaunchPlan plan(*context);
    core.team = 1;
    const int64_t lists = std::min(core.work.total_rows * problem.key_heads, kUnbounded);
    const int64_t cubes = problem.sparse_count < 0 ? plan.cubes() : flash::spread_lists(core, lists, plan.cubes());
    if (!choose_sizes(*tiling, plan.ub_bytes())) return ge::GRAPH_FAILED;
    core.team = suits_teams(core) ? 2 : 1;
    plan.start_cores_together();
    const int64_t workers = cubes * kWorkersPerCube;
    const int64_t query_bytes = problem.float_scores != 0 ? core.block_lines * kFloatBytes * core.depth : 0;
    tiling->identities_offset = flash::plan_workspace(core, workers);
    tiling->queries_offset = tiling->identities_offset + cubes * flash::kIdentityBytes;
    tiling->gathered_offset = tiling->queries_offset + workers * flash::kSlots * query_bytes;
    tiling->gathered_bytes = problem.sparse_count < 0 ? 0 : 2 * (core.pitch + kBlock) * core.step_keys;
    return plan.launch(cubes, tiling->gathered_offset + workers * flash::kGatherSlots * tiling->gathered_bytes);
}

}  // namespace int8_flash_attention
}  // namespace aa
