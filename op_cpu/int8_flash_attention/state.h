// The softmax state of int8 attention's two kinds of probabilities.
#pragma once

#include "op_cpu/common/softmax_state.h"
#include "op_cpu/int8_flash_attention/shortlist_kernels.h"
#include "op_kernel/int8_flash_attention/attention_problem.h"

namespace aa::cpu {

// probs="block" has totals, and probs="global" has shortlists.
struct AttentionState : SoftmaxState {
    AttentionState(Arena& arena, const AttentionProblem& problem, int64_t queries)
        : SoftmaxState(arena, queries, problem.global_probs ? 0 : problem.head_dim),
          shortlists(problem.global_probs ? arena.take<Shortlist>(queries) : nullptr) {}

    void reset(int64_t queries) const {
        clear(queries);
        for (int64_t query = 0; shortlists != nullptr && query < queries; ++query) shortlists[query].count = 0;
    }

    void absorb(const AttentionState& other, int64_t query, const ShortlistKernels& kernels) const {
        SoftmaxState::absorb(other, query);
        if (shortlists == nullptr || other.running[query].sum == 0.0F) return;
        const Shortlist& offered = other.shortlists[query];
        kernels.admit(shortlists[query], running[query], offered.logits, offered.positions, offered.count);
    }

    Shortlist* shortlists;
};

}  // namespace aa::cpu
