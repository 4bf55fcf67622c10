#include "kl_plan.h"

#include "../../op_kernel/common/kl/tiling.h"
#include "key_sums_plan.h"
#include "refusal.h"
#include "sequences.h"

namespace aa {
namespace kl {
namespace {

constexpr int64_t kHalfBytes = 2;
constexpr int64_t kBlockBytes = 32;
constexpr int64_t kFloatsPerBlock = kBlockBytes / kFloatBytes;
constexpr int64_t kLanes = 64;
// The gradient gathers only index keys, which are narrower.
constexpr int32_t kGatherBytes = 12 * 1024;
constexpr int32_t kIndexGatherBytes = 8 * 1024;

bool is_listed(const KlProblem& problem) { return problem.sparse_count != kNotListed; }

// Rows of a dense call share their keys' loads, but there must be a block for every core.
int32_t most_rows(const KlProblem& problem, int64_t workers) {
    if (is_listed(problem)) return 1;
    const int64_t most = std::min(kMostRows, kMostLines / problem.heads_per_group);
    const int64_t total = std::max<int64_t>(total_query_rows(problem.sequences), 1);
    return static_cast<int32_t>(divide_up(total, workers * divide_up(total, workers * most)));
}

void plan_memory(KlTiling& tiling, bool is_gradient, UbPlan& ub) {
    const KlProblem& problem = tiling.problem;
    const int64_t step_bytes = kFloatBytes * tiling.rows * kStepKeys;
    const int64_t lse_bytes = kFloatBytes * problem.key_heads * tiling.lse_pitch;
    const int64_t weight_bytes = kFloatBytes * divide_up(tiling.rows, tiling.job_rows) * kMostLines;
    Memory& memory = tiling.memory;
    ub.take(int64_t{4} * kStagingBytes);
    memory.spread = ub.take(kMostLines * kBlockBytes);
    memory.partial = ub.take(kMostLines * kBlockBytes);
    memory.by_line = ub.take(kMostLines * kFloatBytes);
    memory.by_row = ub.take(int64_t{4} * kMostRows * kBlockBytes);
    memory.weights = ub.take(weight_bytes);
    memory.lse = ub.take(is_gradient && is_listed(problem) ? 0 : lse_bytes);
    memory.target = ub.take(step_bytes);
    memory.list = ub.take(is_listed(problem) ? kFloatBytes * 2 * kSlots * kStepKeys : 0);
    memory.gather = ub.take(int64_t{2} * tiling.gather_bytes);
    memory.scores = ub.take(is_gradient ? kFloatBytes * tiling.job_rows * kLanes : step_bytes);
    memory.line_sums = ub.take(is_gradient ? 0 : lse_bytes);
    memory.row_sums = ub.take(is_gradient ? 0 : step_bytes);
    memory.d_weights = ub.take(is_gradient ? weight_bytes : 0);
    memory.sum_rows = ub.take(is_gradient ? kFloatBytes * kStepKeys : 0);
}

void plan_worker(KlTiling& tiling, bool is_gradient) {
    const KlProblem& problem = tiling.problem;
    gradients::WorkspacePlan worker;
    const auto ring = [&](int64_t bytes, int64_t slots) {
        const int64_t slot_bytes = gradients::WorkspacePlan::in_lines(bytes);
        return Ring{worker.take(slots * slot_bytes), slot_bytes};
    };
    const int64_t lines = std::max(tiling.rows * problem.heads_per_group, tiling.job_rows * problem.index_heads);
    const int64_t width = std::max(is_gradient ? 0 : problem.head_dim + problem.rope_dim, problem.index_dim);
    const int64_t jobs = divide_up(tiling.rows, tiling.job_rows);
    tiling.gathered_slots = is_gradient ? 2 * kSlots : kSlots;
    tiling.products = ring(kFloatBytes * lines * kStepKeys, kSlots);
    tiling.gathered = ring(kHalfBytes * width * kStepKeys, is_listed(problem) ? tiling.gathered_slots : 0);
    tiling.slopes = ring(kHalfBytes * jobs * kMostLines * kStepKeys, is_gradient ? kSlots : 0);
    tiling.d_queries =
        ring(kFloatBytes * tiling.rows * problem.index_heads * problem.index_dim, is_gradient ? kSlots : 0);
    tiling.worker_bytes = worker.bytes();
}

}  // namespace

ge::graphStatus tile(gert::TilingContext& context, const KlProblem& problem, Direction direction) {
    auto* tiling = context.GetTilingData<KlTiling>();
    if (tiling == nullptr) return ge::GRAPH_FAILED;
    LaunchPlan plan(context);
    const SequenceShape& shape = problem.sequences;
    const bool is_gradient = direction != Direction::kLoss;
    *tiling = KlTiling();
    tiling->problem = problem;
    tiling->mean_factor = 1.0F / static_cast<float>(problem.selections);
    tiling->gather_bytes = is_gradient ? kIndexGatherBytes : kGatherBytes;
    if (!is_listed(problem)) tiling->gather_bytes = kBlockBytes;  // No tensor may be empty.
    WorkShape& work = tiling->work;
    work.sequences = shape;
    work.window = problem.window;
    work.key_heads = 1;
    work.total_rows = total_query_rows(shape);
    work.max_keys = problem.sparse_count == 0 ? 0 : std::min(shape.key_rows, kMaxKeysPerRequest);

    // The gradient has every key to write, however few the rows are.
    const int64_t cubes =
        is_gradient ? plan.cubes() : std::min(plan.cubes(), divide_up(work.total_rows + 1, kWorkersPerCube));
    const int64_t workers = cubes * kWorkersPerCube;
    if (is_gradient) plan.start_cores_together();
    for (tiling->rows = most_rows(problem, workers); tiling->rows > 0; --tiling->rows) {
        tiling->job_rows = std::min(tiling->rows, kMostLines / problem.index_heads);
        tiling->lse_pitch = static_cast<int32_t>(
            divide_up(int64_t{tiling->rows} * problem.heads_per_group, kFloatsPerBlock) * kFloatsPerBlock);
        UbPlan ub;
        gradients::WorkspacePlan workspace;
        plan_memory(*tiling, is_gradient, ub);
        plan_worker(*tiling, is_gradient);
        workspace.take(workers * tiling->worker_bytes);
        if (is_gradient) {
            gradients::KeySumsTiling& sums = tiling->key_sums;
            sums.rows = shape.key_rows * (shape.key_layout == Layout::kTnd ? 1 : shape.batch) * problem.selections;
            sums.width = problem.index_dim;
            sums.parcel_rows = kStepKeys;
            sums.parcel_element = problem.element;
            sums.ordered = direction == Direction::kOrderedGradient;
            gradients::plan_key_sums(sums, workers, ub, workspace);
        }
        if (ub.fits(plan.ub_bytes())) return plan.launch(cubes, workspace.bytes());
    }
    refuse("this chip's UB of ", plan.ub_bytes(), " bytes is too small for the indexer's loss");
    return ge::GRAPH_FAILED;
}

}  // namespace kl
}  // namespace aa
