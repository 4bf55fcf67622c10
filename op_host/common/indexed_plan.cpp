#include "indexed_plan.h"

#include "../../op_kernel/common/indexed/tiling.h"
#include "flash_plan.h"
#include "indexed_problem.h"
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

// Rows share their dense keys, as long as every worker still gets a block.
int32_t rows_of_a_block(const IndexedProblem& problem, int64_t cubes) {
    constexpr int64_t kHeadsOfAUbBlock = 8;
    const int64_t rows = total_query_rows(problem.sequences);
    if (has_lists(problem) || problem.heads_per_group % kHeadsOfAUbBlock != 0 || rows <= problem.sequences.batch)
        return 1;
    return static_cast<int32_t>(std::min({flash::kMaxLines / problem.heads_per_group,
                                          divide_up(rows, cubes * kWorkersPerCube), problem.sequences.query_rows}));
}

void describe_work(const IndexedProblem& problem, int32_t rows, flash::CoreTiling& core) {
    const SequenceShape& sequences = problem.sequences;
    const bool no_pages = sequences.key_layout == Layout::kPaged && sequences.page_count == 0;
    // Two workers on one step halve the time until it is done, and what the steps in flight keep in L2.
    core.team = core.key_sharers = (rows == 1 || problem.joins == 0) && problem.heads_per_group % 2 == 0 ? 2 : 1;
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
int32_t keys_of_a_joined_step(const IndexedProblem& problem, const flash::CoreTiling& core) {
    constexpr int64_t kMostStepKeys = 1152;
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
    if (problem.joins != 0 || core.work.block_rows == 1) return ub.fits(ub_bytes);
    tiling.memory.masks = ub.take(core.work.block_rows * core.step_keys / 8);
    return ub.fits_beside_select(ub_bytes);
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

int64_t lists_of(const IndexedProblem& problem) {
    return std::min(total_query_rows(problem.sequences) * problem.key_heads, kUnbounded);
}

// Whether rows have several neighbours, and every core gets several rows.
bool is_prefill(const IndexedProblem& problem, int64_t cubes) {
    constexpr int64_t kLeastRowsOfARequest = 4;
    return total_query_rows(problem.sequences) >= kLeastRowsOfARequest * problem.sequences.batch &&
           lists_of(problem) >= kLeastRowsOfACube * cubes;
}

// The outputs of many wide heads cross L2 less often with longer steps. Those take longer to fill the pipeline, so a
// core must have several blocks, and all steps in flight must leave room in L2 for the keys.
int32_t keys_of_a_listed_step(const IndexedProblem& problem, const flash::CoreTiling& core, const LaunchPlan& plan) {
    constexpr int32_t kUnit = kKeyTile / 2;  // Its masks take one block of UB.
    const int64_t lines = int64_t{core.block_lines} * core.key_sharers;
    const bool has_large_outputs = core.team == 2 && 2 * lines * core.width > int64_t{flash::kMaxLines} * kLatentDim;
    int32_t keys = kUnit * core.team;
    if (!has_large_outputs || !is_prefill(problem, plan.cubes())) return keys;
    const int64_t room = static_cast<int64_t>(plan.l2_bytes()) * 5 / 8 / plan.cubes() -
                         kFloatBytes * (flash::kSlots + 1) * lines * core.width;
    const int64_t of_a_key = int64_t{flash::kGatherSlots} * core.depth * kElementBytes +
                             (kFloatBytes + flash::kProbabilityBytes) * flash::kSlots * lines;
    while (keys < std::min<int64_t>(int64_t{2} * kKeyTile, core.work.listed_keys) &&
           (keys + kUnit) * of_a_key <= room) {
        keys += kUnit;
    }
    return keys;
}

// The rest of a tiling whose work and steps are known. Returns the bytes of its workspace.
int64_t plan_workspace(IndexedTiling& tiling, int64_t cubes) {
    const IndexedProblem& problem = tiling.problem;
    flash::CoreTiling& core = tiling.core;
    const int64_t workers = cubes * kWorkersPerCube;
    const bool spills = core.slice_lines < core.block_lines && problem.joins == 0;
    tiling.streams_keys = streams_keys(problem, core) ? 1 : 0;
    tiling.gathered_offset = flash::plan_workspace(core, workers, spills ? flash::kSlots + 1 : flash::kSlots);
    const int64_t columns = kBiasColumns + core.depth + (problem.joins != 0 || is_packed(problem) ? 0 : core.width);
    tiling.gathered_bytes = tiling.gathers * (columns * core.step_keys * kElementBytes + kCountBytes);
    return tiling.gathered_offset + workers / core.team * flash::kGatherSlots * tiling.gathered_bytes;
}

// How many neighbouring rows may share their keys, or 0. A decode step has too few neighbours to repay the planning.
int32_t rows_of_a_group(const IndexedProblem& problem, int64_t cubes) {
    const int64_t rows = std::min<int64_t>(flash::kMaxLines / problem.heads_per_group, kMostSharedRows);
    const bool suits = rows > 1 && problem.heads_per_group % 2 == 0 && problem.sparse_block_size == 1 &&
                       problem.sparse_count > 0 && problem.sparse_count <= kMostSharedPicks;
    return suits && is_prefill(problem, cubes) ? static_cast<int32_t>(rows) : 0;
}

void set_costs(const IndexedProblem& problem, GroupTiling& groups) {
    constexpr int64_t kBytesOfAScore = 24;      // With its probability and its share of the outputs, there and back.
    constexpr int64_t kLeastGatherCost = 2304;  // The time of a key's transfers, however short they are.
    constexpr int64_t kLeastPage = 16;
    const SequenceShape& sequences = problem.sequences;
    const bool has_long_runs = sequences.key_layout != Layout::kPaged || sequences.page_size >= kLeastPage;
    groups.reads_in_place = !is_packed(problem) && has_long_runs ? 1 : 0;
    groups.read_cost = (2 * problem.head_dim + problem.rope_dim) * kElementBytes;
    groups.gather_cost = kLeastGatherCost;
    groups.row_cost = problem.heads_per_group * kBytesOfAScore;
}

}  // namespace

ge::graphStatus tile_lists(gert::TilingContext& context, Check check_arguments) {
    auto* tiling = context.GetTilingData<SparseTiling>();
    if (tiling == nullptr) return ge::GRAPH_FAILED;
    *tiling = SparseTiling();
    IndexedTiling& by_row = tiling->by_row;
    if (!check_arguments(context, by_row.problem)) return ge::GRAPH_FAILED;
    const IndexedProblem& problem = by_row.problem;
    LaunchPlan plan(context);
    GroupTiling& groups = tiling->groups;
    groups.rows = rows_of_a_group(problem, plan.cubes());
    by_row.gathers = 1;
    describe_work(problem, 1, by_row.core);
    by_row.core.step_keys = keys_of_a_listed_step(problem, by_row.core, plan);
    const int64_t cubes =
        groups.rows > 0 ? plan.cubes() : flash::spread_lists(by_row.core, lists_of(problem), plan.cubes());
    if (!choose_sizes(by_row, plan.ub_bytes())) return ge::GRAPH_FAILED;
    int64_t bytes = plan_workspace(by_row, cubes);
    if (groups.rows > 0) {
        IndexedTiling& by_group = tiling->by_group = by_row;
        describe_work(problem, groups.rows, by_group.core);
        by_group.core.step_keys = keys_of_a_listed_step(problem, by_group.core, plan);
        if (!choose_sizes(by_group, plan.ub_bytes())) return ge::GRAPH_FAILED;
        by_group.workspace_offset = bytes;
        set_costs(problem, groups);
        groups.plans_offset = bytes + plan_workspace(by_group, cubes);
        const int64_t list_bytes = flash::round_up(kFloatBytes * groups.rows * problem.sparse_count, kCountBytes);
        groups.plan_bytes = kMailboxBytes + 2 * kMaskBytes * groups.rows + kWorkersPerCube * (kMaskBytes + list_bytes);
        bytes = groups.plans_offset + cubes * groups.plan_bytes;
    }
    plan.start_cores_together();
    return plan.launch(cubes, bytes);
}

ge::graphStatus tile_joined_keys(gert::TilingContext& context, Check check_arguments) {
    constexpr int64_t kBlocksThatEvenOut = 8;  // For each worker.
    auto* tiling = context.GetTilingData<IndexedTiling>();
    if (tiling == nullptr || !check_arguments(context, tiling->problem)) return ge::GRAPH_FAILED;
    const IndexedProblem& problem = tiling->problem;
    flash::CoreTiling& core = tiling->core;
    LaunchPlan plan(context);
    describe_work(problem, rows_of_a_block(problem, plan.cubes()), core);
    core.step_keys = keys_of_a_joined_step(problem, core);
    tiling->gathers = has_lists(problem) || is_packed(problem) ? 1 : 0;
    if (!choose_sizes(*tiling, plan.ub_bytes())) return ge::GRAPH_FAILED;

    // Each core that is started adds to the launch.
    const int64_t steps = divide_up(most_keys(problem, core.work), core.step_keys);
    const int64_t groups = lists_of(problem);
    const int64_t cubes = std::max<int64_t>(std::min(plan.cubes(), groups * steps), 1);
    const bool has_many_blocks = groups / core.work.block_rows >= kBlocksThatEvenOut * cubes * kWorkersPerCube;
    tiling->deals = steps == 1 || has_many_blocks ? 1 : 0;
    tiling->streams_queries = groups * problem.heads_per_group * core.depth * kElementBytes > kMaxCachedBytes ? 1 : 0;
    plan.start_cores_together();
    return plan.launch(cubes, plan_workspace(*tiling, cubes));
}

}  // namespace indexed
}  // namespace aa
