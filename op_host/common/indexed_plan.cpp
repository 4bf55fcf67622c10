#include "indexed_plan.h"

#include "../../op_kernel/common/indexed/tiling.h"
#include "flash_plan.h"
#include "refusal.h"
#include "sequences.h"

namespace aa {
namespace indexed {
namespace {

constexpr int32_t kElementBytes = 2;
constexpr int32_t kLanes = 64;
constexpr int64_t kMaxCachedBytes = int64_t{64} << 20;
constexpr int64_t kHeldElements = int64_t{flash::kMaxLines} * (kLatentDim + kRopeDim);  // A left operand in L1.

bool is_packed(const IndexedProblem& problem) { return problem.packed.element != Element::kAbsent; }

bool has_lists(const IndexedProblem& problem) {
    return problem.sparse_count != kNotListed || problem.joined.listed_entries != kNotListed;
}

// Rows share their dense keys, as long as every worker still gets a block.
int32_t rows_of_a_block(const IndexedProblem& problem, int64_t cubes) {
    constexpr int64_t kHeadsOfAUbBlock = 8;
    const int64_t rows = total_query_rows(problem.sequences);
    if (has_lists(problem) || problem.heads_per_group % kHeadsOfAUbBlock != 0 || rows <= problem.sequences.batch)
        return 1;
    return static_cast<int32_t>(std::min({flash::kMaxLines / problem.heads_per_group,
                                          divide_up(rows, cubes * kWorkersPerCube), problem.sequences.query_rows}));
}

void describe_work(const IndexedProblem& problem, int64_t cubes, flash::CoreTiling& core) {
    const SequenceShape& sequences = problem.sequences;
    const bool no_pages = sequences.key_layout == Layout::kPaged && sequences.page_count == 0;
    const int32_t rows = rows_of_a_block(problem, cubes);
    // Two workers on one step halve the time until it is done, and what the steps in flight keep in L2.
    core.team = core.key_sharers = rows == 1 && problem.heads_per_group % 2 == 0 ? 2 : 1;
    core.heads_per_group = static_cast<int32_t>(problem.heads_per_group / core.key_sharers);
    core.work = {sequences,
                 problem.window,
                 problem.key_heads * core.key_sharers,
                 total_query_rows(sequences),
                 no_pages || problem.sparse_count == 0 ? 0 : kMaxKeysPerRequest,
                 problem.sparse_count * problem.sparse_block_size,
                 rows,
                 core.heads_per_group,
                 1,
                 1};
    core.keys_per_index = static_cast<int32_t>(problem.sparse_block_size);
    core.block_lines = rows * core.heads_per_group;
    core.depth = static_cast<int32_t>(problem.head_dim + problem.rope_dim);
    core.width = core.pitch = static_cast<int32_t>(problem.head_dim);
    core.output = problem.element;
}

// Of a block.
int64_t most_keys(const IndexedProblem& problem, const WorkShape& work) {
    const JoinedKeys& joined = problem.joined;
    const int64_t window = std::min(work.window.before + work.window.after + work.block_rows, work.sequences.key_rows);
    const int64_t own = work.listed_keys == kNotListed ? window : work.listed_keys;
    return std::max<int64_t>(own + (joined.listed_entries == kNotListed ? joined.max_entries : joined.listed_entries),
                             1);
}

// Joined keys make one step if they can, since such a block needs no accumulator.
int32_t keys_of_a_step(const IndexedProblem& problem, const flash::CoreTiling& core) {
    constexpr int64_t kMostStepKeys = 1152;
    if (problem.joins == 0) return kKeyTile / 2 * core.team;
    const int64_t keys = flash::round_up(most_keys(problem, core.work), kLanes);
    const int64_t lines = flash::round_up(int64_t{core.block_lines} * core.key_sharers, 16);
    return keys <= std::min(kHeldElements / lines, kMostStepKeys) ? static_cast<int32_t>(keys) : kKeyTile;
}

bool plan_memory(IndexedTiling& tiling, int32_t batch_keys, uint64_t ub_bytes) {
    const IndexedProblem& problem = tiling.problem;
    flash::CoreTiling& core = tiling.core;
    UbPlan ub;
    const int32_t scale_floats = is_packed(problem) ? 2 * batch_keys * (kLanes + 8) + kLanes : 0;
    flash::plan_memory(core, ub, static_cast<int32_t>(kFloatBytes * scale_floats));
    tiling.batch_keys = tiling.gathers != 0 ? batch_keys : 1;
    tiling.batch_elements = tiling.batch_keys * (problem.joins != 0 ? core.depth : kLatentDim + kRopeDim);
    int64_t unpacking_floats = 0;
    if (is_packed(problem)) {
        const int64_t ring_keys = core.ring_floats * kFloatBytes / flash::round_up(problem.packed.bytes, 32);
        tiling.batch_keys = static_cast<int32_t>(std::min<int64_t>(int64_t{2} * batch_keys, ring_keys));
        tiling.batch_elements = tiling.batch_keys * kPanelColumns;
        unpacking_floats = tiling.batch_elements;
    }
    tiling.memory.list = ub.take(kFloatBytes * core.step_keys);
    tiling.memory.batches = ub.take(int64_t{flash::kSlots} * tiling.batch_elements * kElementBytes);
    tiling.memory.unpacking = ub.take(kFloatBytes * unpacking_floats);
    tiling.memory.outgoing_bias = ub.take(kFloatBytes * core.step_keys);
    tiling.memory.incoming_bias = ub.take(kFloatBytes * core.step_keys);
    tiling.memory.ending = ub.take(kFloatBytes * kEndingFloats);
    return ub.fits(ub_bytes);
}

// Longer tiles and batches spread each instruction's start-up.
bool choose_sizes(IndexedTiling& tiling, uint64_t ub_bytes) {
    constexpr int32_t kMostRepeats = 255;
    flash::CoreTiling& core = tiling.core;
    for (core.tile_lines = tiling.problem.joins != 0 ? 32 : 16; core.tile_lines >= 8; core.tile_lines /= 2) {
        if (core.tile_lines * core.step_keys / kLanes > kMostRepeats) continue;
        for (int32_t batch_keys = 24; batch_keys >= (core.tile_lines > 8 ? 16 : 4); batch_keys -= 4) {
            if (plan_memory(tiling, batch_keys, ub_bytes)) return true;
        }
    }
    return refuse("the kernel does not fit this chip's ", ub_bytes, " bytes of UB");
}

// In a large decode batch no key is read twice, and the keys would push the workspace out of L2.
bool streams_keys(const IndexedProblem& problem, const flash::CoreTiling& core) {
    const double keys = static_cast<double>(core.work.total_rows * problem.key_heads) *
                        static_cast<double>(most_keys(problem, core.work));
    return core.work.total_rows <= problem.sequences.batch && keys * core.depth * kElementBytes > kMaxCachedBytes;
}

}  // namespace

ge::graphStatus tile(gert::TilingContext& context,
                     bool (*check_arguments)(const gert::TilingContext&, IndexedProblem&)) {
    constexpr int64_t kBlocksThatEvenOut = 8;  // For each worker.
    auto* tiling = context.GetTilingData<IndexedTiling>();
    if (tiling == nullptr || !check_arguments(context, tiling->problem)) return ge::GRAPH_FAILED;
    const IndexedProblem& problem = tiling->problem;
    flash::CoreTiling& core = tiling->core;
    LaunchPlan plan(context);
    describe_work(problem, plan.cubes(), core);
    core.step_keys = keys_of_a_step(problem, core);
    tiling->gathers = has_lists(problem) || is_packed(problem) ? 1 : 0;
    if (!choose_sizes(*tiling, plan.ub_bytes())) return ge::GRAPH_FAILED;

    // Each core that is started adds to the launch.
    const int64_t steps = divide_up(most_keys(problem, core.work), core.step_keys);
    const int64_t groups = std::min(core.work.total_rows * problem.key_heads, kUnbounded);
    const int64_t cubes = std::max<int64_t>(std::min(plan.cubes(), groups * steps), 1);
    const int64_t workers = cubes * kWorkersPerCube;
    const bool has_many_blocks = groups / core.work.block_rows >= kBlocksThatEvenOut * workers;
    tiling->deals = problem.joins != 0 && (steps == 1 || has_many_blocks) ? 1 : 0;
    tiling->streams_keys = streams_keys(problem, core) ? 1 : 0;
    tiling->streams_queries = groups * problem.heads_per_group * core.depth * kElementBytes > kMaxCachedBytes ? 1 : 0;
    tiling->gathered_offset = flash::plan_workspace(core, workers);
    const int64_t columns = kBiasColumns + core.depth + (problem.joins != 0 || is_packed(problem) ? 0 : core.width);
    tiling->gathered_bytes = tiling->gathers * (columns * core.step_keys * kElementBytes + kCountBytes);
    plan.start_cores_together();
    return plan.launch(cubes, tiling->gathered_offset + workers / core.team * kGatherSlots * tiling->gathered_bytes);
}

}  // namespace indexed
}  // namespace aa
