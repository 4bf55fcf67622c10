#include "op_cpu/indexed_flash_attention/attention.h"

#include <utility>

#include "op_cpu/common/rounding.h"
#include "op_cpu/common/softmax_state.h"
#include "op_cpu/common/team.h"
#include "op_cpu/indexed_flash_attention/gather.h"
#include "op_cpu/levels/kernels.h"

namespace aa::cpu {
namespace {

// A shorter part would spend more on its queries and on merging than it saves.
constexpr int64_t kMinKeysPerPart = 256;
constexpr int64_t kHeadsPerMerge = 16;

// One thread's share of the scratch. A task is one query row and one key head.
class alignas(64) Worker {
public:
    Worker(Arena& arena, const IndexedProblem& problem, const IndexedTensors& tensors, const BlockKernels& kernels)
        : problem_(problem),
          tensors_(tensors),
          kernels_(kernels),
          heads_(static_cast<int>(problem.heads_per_group)),
          width_(static_cast<int>(problem.head_dim)),
          own_state_(arena, heads_, width_),
          queries_(arena.take<uint32_t>(heads_ * round_up(width_, kSliceWords))),
          query_ropes_(arena.take<uint32_t>(heads_ * problem.rope_dim)),
          work_{heads_,
                tensors.value == tensors.key,
                arena.take<uint32_t>(kSliceWords * kSliceWords),
                arena.take<float>(heads_ * kSliceWords),
                arena.take<float>(heads_),
                {}},
          gathers_{{problem, tensors}, {problem, tensors}} {}

    void run(const Task& task, const SoftmaxState* parts) {
        if (task.slot != Task::kWhole) return attend(task, parts[task.slot]);
        attend(task, own_state_);
        for (int head = 0; head < heads_; ++head) finish(task, own_state_, head);
    }

    // In order of position, so the result does not depend on which thread finished first.
    void merge(const Merge& merge, Range heads, const SoftmaxState* parts) const {
        const SoftmaxState* own = parts + merge.first_slot;
        for (int64_t head = heads.begin; head < std::min<int64_t>(heads.end, heads_); ++head) {
            for (int part = 1; part < merge.parts; ++part) own->absorb(own[part], head);
            finish(merge.whole, *own, head);
        }
    }

private:
    // Among all heads of all rows of the query.
    int64_t first_head(const Task& task) const {
        return ((task.request.first_row + task.rows.begin) * problem_.key_heads + task.key_head) * heads_;
    }

    // Each block is fetched while the one before is multiplied.
    void attend(const Task& task, const SoftmaxState& state) {
        state.clear(heads_);
        Range remaining = task.keys;
        Gather* block = &gathers_[0];
        Gather* next = &gathers_[1];
        block->take(task, remaining);
        if (block->size() == 0) return;
        kernels_.prepare_queries(tensors_.query + 2 * first_head(task) * width_, heads_, width_, queries_);
        if (problem_.rope_dim > 0) {
            kernels_.prepare_queries(tensors_.query_rope + 2 * first_head(task) * kRopeDim, heads_, kRopeDim,
                                     query_ropes_);
        }
        for (; block->size() > 0; std::swap(block, next)) {
            next->take(task, remaining);
            work_.prefetcher = next->prefetcher();
            kernels_.multiply_keys(queries_, block->keys(), false, work_);
            kernels_.multiply_keys(query_ropes_, block->ropes(), true, work_);
            kernels_.softmax(block->size(), problem_.scale, state.running, work_);
            kernels_.weigh_values(block->values(), state.totals, work_);
        }
    }

    void finish(const Task& task, const SoftmaxState& state, int64_t head) const {
        Running running = state.running[head];
        char* out = tensors_.out + 2 * (first_head(task) + head) * width_;
        if (running.sum == 0.0F) {
            running.max = 0.0F;
            std::fill_n(out, 2 * width_, 0);
        } else {
            const float sink = problem_.has_sinks ? tensors_.sinks[task.key_head * heads_ + head] : -kInfinity;
            const float decay = SoftmaxState::join(running, {sink, 1.0F}).own;
            kernels_.write(state.totals + head * width_, decay / running.sum, width_, out);
        }
        if (!problem_.return_statistics) return;
        // A padding row belongs to no request, so the row's number alone must place it.
        const int64_t row = task.request.first_row + task.rows.begin;
        const int64_t rows = problem_.sequences.query_rows;
        const int64_t at = ((row / rows * problem_.key_heads + task.key_head) * rows + row % rows) * heads_ + head;
        tensors_.softmax_max[at] = running.max;
        tensors_.softmax_sum[at] = running.sum;
    }

    const IndexedProblem& problem_;
    const IndexedTensors& tensors_;
    const BlockKernels& kernels_;
    int heads_;
    int width_;
    SoftmaxState own_state_;
    uint32_t* queries_;
    uint32_t* query_ropes_;
    BlockWork work_;
    Gather gathers_[2];
};

// All that lives in the scratch.
struct IndexedTeam {
    IndexedTeam(Arena& arena, const IndexedProblem& problem, const IndexedTensors& tensors, SimdLevel level,
                int threads) {
        const BlockKernels& kernels = kernels_for(level, problem.element == Element::kBf16).attention;
        workers.reserve(threads);
        while (static_cast<int>(workers.size()) < threads) workers.emplace_back(arena, problem, tensors, kernels);
        for (int slot = 0; slot < max_slots(threads); ++slot) {
            parts.emplace_back(arena, problem.heads_per_group, problem.head_dim);
        }
    }

    std::vector<Worker> workers;
    std::vector<SoftmaxState> parts;
};

}  // namespace

size_t indexed_scratch_bytes(const IndexedProblem& problem, SimdLevel level, int threads) {
    return measure_scratch<IndexedTeam, IndexedTensors>(problem, level, threads);
}

void run_indexed(const IndexedProblem& problem, const IndexedTensors& tensors, SimdLevel level, int threads,
                 void* scratch) {
    Arena arena(scratch);
    IndexedTeam team(arena, problem, tensors, level, threads);
    const int64_t listed = problem.sparse_count * problem.sparse_block_size;
    // Rows cost alike, so a part for each thread is enough.
    const Schedule schedule = make_schedule(
        {problem.sequences, tensors.query_lengths, tensors.key_lengths, tensors.block_table}, problem.window,
        problem.key_heads, 1, threads, listed, std::max(listed / threads, kMinKeysPerPart));
    run_schedule(
        schedule, team.workers, divide_up(problem.heads_per_group, kHeadsPerMerge),
        [&](Worker& worker, const Task& task) { worker.run(task, team.parts.data()); },
        [&](Worker& worker, const Merge& merge, int64_t piece) {
            worker.merge(merge, {piece * kHeadsPerMerge, (piece + 1) * kHeadsPerMerge}, team.parts.data());
        });
}

}  // namespace aa::cpu
