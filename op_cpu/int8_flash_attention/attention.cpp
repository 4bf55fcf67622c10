#include "op_cpu/int8_flash_attention/attention.h"

#include <vector>

#include "op_cpu/common/rounding.h"
#include "op_cpu/common/team.h"
#include "op_cpu/int8_flash_attention/worker.h"

namespace aa::cpu {
namespace {

// All that lives in the scratch.
struct AttentionTeam {
    AttentionTeam(Arena& arena, const AttentionProblem& problem, const AttentionTensors& tensors, SimdLevel level,
                  int threads)
        : kernels(int8_kernels_for(level)), plan(problem, threads), sharers(plan.splits_keys ? threads : 1) {
        workers.reserve(threads);
        for (int thread = 0; thread < threads; ++thread) workers.emplace_back(arena, problem, tensors, plan, kernels);
        for (int slot = 0; slot < max_slots(sharers); ++slot) parts.emplace_back(arena, problem, plan.queries);
    }

    void run(AttentionWorker& worker, const Task& task) const {
        if (task.slot != Task::kWhole) return worker.attend(task, parts[task.slot]);
        worker.attend(task, worker.own_state());
        worker.finish(task, worker.own_state());
    }

    // In order of position, so the result does not depend on which thread finished first.
    void merge(AttentionWorker& worker, const Merge& merge) const {
        const AttentionState& first = parts[merge.first_slot];
        for (int part = 1; part < merge.parts; ++part) {
            for (int64_t query = 0; query < worker.queries_of(merge.whole); ++query) {
                first.absorb(parts[merge.first_slot + part], query, kernels.shortlist);
            }
        }
        worker.finish(merge.whole, first);
    }

    const Int8Kernels& kernels;
    AttentionPlan plan;
    int sharers;  // The threads that may share one task's keys.
    std::vector<AttentionWorker> workers;
    std::vector<AttentionState> parts;
};

}  // namespace

size_t attention_scratch_bytes(const AttentionProblem& problem, SimdLevel level, int threads) {
    return measure_scratch<AttentionTeam, AttentionTensors>(problem, level, threads);
}

void run_attention(const AttentionProblem& problem, const AttentionTensors& tensors, SimdLevel level, int threads,
                   void* scratch) {
    Arena arena(scratch);
    AttentionTeam team(arena, problem, tensors, level, threads);
    const Requests requests{problem.sequences, tensors.query_lengths, tensors.key_lengths, tensors.block_table};
    const Schedule schedule = make_schedule(requests, problem.window, divide_up(problem.key_heads, team.plan.key_heads),
                                            team.plan.rows, team.sharers, problem.sparse_count);
    run_schedule(
        schedule, team.workers, 1, [&](AttentionWorker& worker, const Task& task) { team.run(worker, task); },
        [&](AttentionWorker& worker, const Merge& merge, int64_t /*piece*/) { team.merge(worker, merge); });
}

}  // namespace aa::cpu
