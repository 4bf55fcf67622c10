// Runs a schedule on a team of threads.
#pragma once

#include <atomic>
#include <vector>

#include "op_cpu/common/arena.h"
#include "op_cpu/common/parallel.h"
#include "op_cpu/common/schedule.h"
#include "op_cpu/simd/level.h"

namespace aa::cpu {

// The bytes that a team's constructor takes from its arena.
template <class Team, class Tensors, class Problem>
size_t measure_scratch(const Problem& problem, SimdLevel level, int threads) {
    Arena arena;
    const Tensors no_tensors{};
    const Team team(arena, problem, no_tensors, level, threads);
    return arena.used();
}

// Calls `run(worker, task)` for every task, and then `merge(worker, merge, piece)` for each piece of every merge.
// Each thread has one of the workers to itself.
template <class Worker, class Run, class MergePiece>
void run_schedule(const Schedule& schedule, std::vector<Worker>& workers, size_t pieces, Run run, MergePiece merge) {
    const size_t merged_pieces = schedule.merges.size() * pieces;
    const auto merge_piece = [&](Worker& worker, size_t i) {
        merge(worker, schedule.merges[i / pieces], static_cast<int64_t>(i % pieces));
    };
    if (!is_worth_a_team(workers.size(), schedule.tasks.size())) {
        for (const Task& task : schedule.tasks) run(workers.front(), task);
        for (size_t i = 0; i < merged_pieces; ++i) merge_piece(workers.front(), i);
        return;
    }
    std::atomic<size_t> next_worker{0};
    // Always the full team or none: asking OpenMP for a smaller one would end threads that torch then restarts.
#pragma omp parallel num_threads(workers.size())
    {
        Worker& worker = workers[next_worker++];
#pragma omp for schedule(dynamic) nowait
        for (size_t i = 0; i < schedule.tasks.size(); ++i) run(worker, schedule.tasks[i]);
        if (!schedule.merges.empty()) {
#pragma omp barrier
#pragma omp for schedule(dynamic) nowait
            for (size_t i = 0; i < merged_pieces; ++i) merge_piece(worker, i);
        }
    }
}

}  // namespace aa::cpu
