#include "op_cpu/common/indexed/attention.h"

#include <optional>
#include <utility>

#include "op_cpu/common/indexed/direct.h"
#include "op_cpu/common/indexed/gather.h"
#include "op_cpu/common/picks.h"
#include "op_cpu/common/rounding.h"
#include "op_cpu/common/softmax_state.h"
#include "op_cpu/common/team.h"
#include "op_cpu/levels/kernels.h"
#include "op_host/common/indexed_problem.h"

namespace aa::cpu {
namespace {

// A shorter part would spend more on its queries and on merging than it saves.
constexpr int64_t kMinKeysPerPart = 256;
constexpr int64_t kHeadsPerMerge = 16;

// Rows with few heads share the packing of their dense keys, or the fetching of their listed ones.
int64_t rows_per_task(const IndexedProblem& problem) {
    constexpr int64_t kEnoughHeads = 64;
    if (DirectAttention::suits(problem)) {
        const int64_t most = std::min(kMaxRowsInTurns, kMaxIndexedGroup / problem.heads_per_group);
        return std::clamp<int64_t>(problem.sequences.query_rows, 1, most);
    }
    return has_lists(problem) ? 1 : std::max<int64_t>(kEnoughHeads / problem.heads_per_group, 1);
}

int64_t most_heads(const IndexedProblem& problem) { return rows_per_task(problem) * problem.heads_per_group; }

// One thread's share of the scratch. A task is some query rows and one key head, and its heads are those of all its
// rows.
class alignas(64) Worker {
public:
    Worker(Arena& arena, const IndexedProblem& problem, const IndexedTensors& tensors, const Kernels& kernels)
        : problem_(problem),
          tensors_(tensors),
          kernels_(kernels.attention),
          heads_(static_cast<int>(problem.heads_per_group)),
          width_(static_cast<int>(problem.head_dim)),
          own_state_(arena, most_heads(problem), width_),
          queries_(arena.take<uint32_t>(most_heads(problem) * round_up(width_ + problem.rope_dim, 2 * kSliceWords))),
          query_ropes_(arena.take<uint32_t>(heads_ * problem.rope_dim)),
          unpacked_(arena.take<char>(
              problem.packed.element == Element::kAbsent ? 0 : 2 * kSliceWords * (width_ + problem.rope_dim))),
          work_{heads_,
                tensors.value == tensors.key,
                arena.take<uint32_t>(kSliceWords * kSliceWords),
                arena.take<float>(most_heads(problem) * kSliceWords),
                arena.take<float>(most_heads(problem)),
                {},
                nullptr},
          gathers_{{problem, tensors}, {problem, tensors}} {
        if (DirectAttention::suits(problem)) {
            direct_.emplace(arena, problem, tensors, kernels.direct_attention, most_heads(problem));
        }
    }

    void run(const Task& task, const SoftmaxState* parts) {
        if (task.slot != Task::kWhole) return attend(task, parts[task.slot]);
        attend(task, own_state_);
        for (int head = 0; head < heads_of(task); ++head) finish(task, own_state_, head);
    }

    // In order of position, so the result does not depend on which thread finished first.
    void merge(const Merge& merge, Range heads, const SoftmaxState* parts) const {
        const SoftmaxState* own = parts + merge.first_slot;
        for (int64_t head = heads.begin; head < std::min<int64_t>(heads.end, heads_of(merge.whole)); ++head) {
            for (int part = 1; part < merge.parts; ++part) own->absorb(own[part], head);
            finish(merge.whole, *own, head);
        }
    }

private:
    int heads_of(const Task& task) const { return static_cast<int>(task.rows.size()) * heads_; }

    // Among all heads of all rows of the query.
    int64_t first_head(const Task& task) const {
        return ((task.request.first_row + task.rows.begin) * problem_.key_heads + task.key_head) * heads_;
    }

    // Each block is fetched while the one before is multiplied.
    void attend(const Task& task, const SoftmaxState& state) {
        work_.heads = heads_of(task);
        state.clear(work_.heads);
        if (direct_) return direct_->attend(task, state);
        const TaskKeys keys(problem_, task.request, task.rows);
        Range remaining = task.keys.within({0, keys.count});
        Gather* block = &gathers_[0];
        Gather* next = &gathers_[1];
        block->take(task, keys, remaining);
        if (block->size() == 0) return;
        const int depth = block->keys().width;
        kernels_.prepare_queries(tensors_.query + 2 * first_head(task) * depth, work_.heads, depth, queries_);
        if (tensors_.query_rope != nullptr) {
            kernels_.prepare_queries(tensors_.query_rope + 2 * first_head(task) * kRopeDim, heads_, kRopeDim,
                                     query_ropes_);
        }
        for (; block->size() > 0; std::swap(block, next)) {
            next->take(task, keys, remaining);
            block->unpack(kernels_, unpacked_);
            work_.prefetcher = next->prefetcher();
            work_.hidden = task.rows.size() > 1 ? hidden_keys(task, keys, block->first()) : nullptr;
            kernels_.multiply_keys(queries_, block->keys(), false, work_);
            kernels_.multiply_keys(query_ropes_, block->ropes(), true, work_);
            kernels_.softmax(block->size(), problem_.scale, state.running, work_);
            kernels_.weigh_values(block->values(), state.totals, work_);
        }
    }

    const uint64_t* hidden_keys(const Task& task, const TaskKeys& keys, int64_t first) {
        for (int64_t row = task.rows.begin; row < task.rows.end; ++row) {
            const uint64_t hidden = keys.hidden_from({problem_, task.request, {row, row + 1}}, first);
            std::fill_n(hidden_ + (row - task.rows.begin) * heads_, heads_, hidden);
        }
        return hidden_;
    }

    void finish(const Task& task, const SoftmaxState& state, int64_t head) const {
        Running running = state.running[head];
        const int64_t index = first_head(task) + head / heads_ * problem_.key_heads * heads_ + head % heads_;
        char* out = tensors_.out + 2 * index * width_;
        if (running.sum == 0.0F) {
            running.max = 0.0F;
            std::fill_n(out, 2 * width_, 0);
        } else {
            const float sink = problem_.has_sinks ? tensors_.sinks[task.key_head * heads_ + head % heads_] : -kInfinity;
            const float decay = SoftmaxState::join(running, {sink, 1.0F}).own;
            kernels_.write(state.totals + head * width_, decay / running.sum, width_, out);
        }
        if (!problem_.return_statistics) return;
        // A padding row belongs to no request, so the row's number alone must place it.
        const int64_t row = task.request.first_row + task.rows.begin;
        const int64_t rows = problem_.sequences.query_rows;
        const int64_t at = ((row / rows * problem_.key_heads + task.key_head) * rows + row % rows) * heads_ + head;
        if (problem_.joins != 0) {
            tensors_.softmax_max[at] = running.max + std::log(running.sum);
            return;
        }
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
    char* unpacked_;
    uint64_t hidden_[kMaxIndexedGroup];
    BlockWork work_;
    Gather gathers_[2];
    std::optional<DirectAttention> direct_;
};

// Of any task. A request's last row sees the most entries.
int64_t most_keys(const IndexedProblem& problem, const Requests& requests, int64_t rows) {
    int64_t most = 0;
    for (int64_t index = 0; index < requests.shape.batch; ++index) {
        const Request request = requests[index];
        const TaskKeys all(problem, request, {0, request.rows});
        const int64_t window = problem.window.before + problem.window.after + rows;
        const int64_t own = problem.sparse_count == kNotListed ? std::min(all.own, window) : all.own;
        most = std::max(most, all.count - (all.own - own));
    }
    return most;
}

// All that lives in the scratch.
struct IndexedTeam {
    IndexedTeam(Arena& arena, const IndexedProblem& problem, const IndexedTensors& tensors, SimdLevel level,
                int threads) {
        const Kernels& kernels = kernels_for(level, problem.element == Element::kBf16);
        workers.reserve(threads);
        while (static_cast<int>(workers.size()) < threads) workers.emplace_back(arena, problem, tensors, kernels);
        for (int slot = 0; slot < max_slots(threads); ++slot) {
            parts.emplace_back(arena, most_heads(problem), problem.head_dim);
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
    const Requests requests{problem.sequences, tensors.query_lengths, tensors.key_lengths, tensors.block_table};
    const int64_t rows = rows_per_task(problem);
    const int64_t keys = most_keys(problem, requests, rows);
    // Rows cost alike, so a part for each thread is enough.
    const Schedule schedule = make_schedule(requests, problem.window, problem.key_heads, rows, threads, keys,
                                            std::max(keys / threads, kMinKeysPerPart));
    run_schedule(
        schedule, team.workers, divide_up(most_heads(problem), kHeadsPerMerge),
        [&](Worker& worker, const Task& task) { worker.run(task, team.parts.data()); },
        [&](Worker& worker, const Merge& merge, int64_t piece) {
            worker.merge(merge, {piece * kHeadsPerMerge, (piece + 1) * kHeadsPerMerge}, team.parts.data());
        });
}

}  // namespace aa::cpu
