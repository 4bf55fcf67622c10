#include "op_cpu/common/attention_grad/attention_grad.h"

#include <atomic>
#include <vector>

#include "op_cpu/common/attention_grad/worker.h"
#include "op_cpu/common/team.h"
#include "op_cpu/levels/kernels.h"

namespace aa::cpu {
namespace {

Requests requests_of(const AttentionGradProblem& problem, const AttentionGradTensors& tensors) {
    return {problem.forward.sequences, tensors.query_lengths, tensors.key_lengths, nullptr};
}

// The threads meet twice for each batch, so light rows go many at a time.
int64_t rows_of_a_batch(const AttentionGradProblem& problem, int threads) {
    constexpr size_t kBytesForAThread = size_t{2} << 20;
    Arena arena;
    const RowInFlight row(arena, problem);
    return threads * std::clamp<int64_t>(static_cast<int64_t>(kBytesForAThread / arena.used()), 2, 64);
}

// All that lives in the scratch.
struct GradTeam {
    GradTeam(Arena& arena, const AttentionGradProblem& problem, const AttentionGradTensors& tensors, SimdLevel level,
             int threads)
        : kernels(kernels_for(level, problem.forward.element == Element::kBf16).gradients),
          groups(requests_of(problem, tensors).total_rows() * problem.forward.key_heads),
          sums(arena, problem.key_rows + problem.entry_rows, problem.token_width) {
        workers.reserve(threads);
        while (static_cast<int>(workers.size()) < threads) workers.emplace_back(arena, problem, tensors, kernels);
        const int64_t rows = std::min(rows_of_a_batch(problem, threads), groups);
        while (static_cast<int64_t>(batch.size()) < rows) batch.emplace_back(arena, problem);
    }

    // The threads share out the rows, and then the keys.
    void run_batch() {
        const auto threads = static_cast<int>(workers.size());
        while (std::any_of(batch.begin(), batch.end(), [](const RowInFlight& row) { return !row.is_done; })) {
            std::atomic<size_t> next{0};
            for_each_piece(threads, 1, threads, [&](int64_t thread, int64_t) {
                for (size_t i = next++; i < batch.size(); i = next++) workers[thread].weigh(batch[i]);
            });
            for_each_piece(threads, 1, threads, [&](int64_t thread, int64_t) {
                for (const RowInFlight& row : batch) {
                    workers[thread].add_key_grads(row, sums, static_cast<int>(thread), threads);
                }
            });
        }
    }

    const GradientKernels& kernels;
    int64_t groups;
    KeySums sums;
    std::vector<GradWorker> workers;
    std::vector<RowInFlight> batch;
};

}  // namespace

size_t attention_grad_scratch_bytes(const AttentionGradProblem& problem, SimdLevel level, int threads) {
    return measure_scratch<GradTeam, AttentionGradTensors>(problem, level, threads);
}

void run_attention_grad(const AttentionGradProblem& problem, const AttentionGradTensors& tensors, SimdLevel level,
                        int threads, void* scratch) {
    Arena arena(scratch);
    GradTeam team(arena, problem, tensors, level, threads);
    team.sums.clear(threads);
    const Requests requests = requests_of(problem, tensors);
    Request request;
    for (int64_t group = 0, following = 0; group < team.groups; team.run_batch()) {
        for (auto row = team.batch.begin(); row != team.batch.end() && group < team.groups; ++row, ++group) {
            // A padding row gets a request that it lies outside of.
            const int64_t number = group / problem.forward.key_heads;
            while (number >= request.first_row + request.rows && following < requests.shape.batch) {
                request = requests[following++];
            }
            row->group = group;
            row->request = request;
            row->next_key = 0;
            row->is_done = false;
        }
    }
    const auto write = [&](char* out, int64_t first_row, int64_t rows, int column, int width) {
        if (width > 0) team.sums.write(team.kernels, out, first_row, rows, column, width, threads);
    };
    const auto width = static_cast<int>(problem.forward.head_dim);
    write(tensors.grads.key, 0, problem.key_rows, 0, width);
    write(tensors.grads.key_rope, 0, problem.key_rows, width, problem.depth - width);
    write(tensors.grads.value, 0, problem.key_rows, problem.depth, problem.token_width - problem.depth);
    write(tensors.grads.entries, problem.key_rows, problem.entry_rows, 0, width);
}

}  // namespace aa::cpu
