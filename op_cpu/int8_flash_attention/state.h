// What the queries of a task have gathered from the keys so far.
#pragma once

#include <algorithm>
#include <cmath>

#include "op_cpu/common/arena.h"
#include "op_cpu/int8_flash_attention/shortlist_kernels.h"
#include "op_kernel/int8_flash_attention/attention_problem.h"

namespace aa::cpu {

// Arrays over the queries. probs="block" has totals, and probs="global" has shortlists.
struct AttentionState {
    AttentionState(Arena& arena, const AttentionProblem& problem, int64_t queries)
        : head_dim(problem.head_dim),
          running(arena.take<Running>(queries)),
          totals(problem.global_probs ? nullptr : arena.take<float>(queries * head_dim)),
          shortlists(problem.global_probs ? arena.take<Shortlist>(queries) : nullptr) {}

    void clear(int64_t queries) const {
        std::fill_n(running, queries, Running{-kInfinity, 0.0F});
        if (totals != nullptr) std::fill_n(totals, queries * head_dim, 0.0F);
        for (int64_t query = 0; shortlists != nullptr && query < queries; ++query) shortlists[query].count = 0;
    }

    // Adds what the same query gathered from other keys.
    void absorb(const AttentionState& other, int64_t query, const ShortlistKernels& kernels) const {
        Running& own = running[query];
        const Running added = other.running[query];
        if (added.sum == 0.0F) return;
        const float max = std::max(own.max, added.max);
        const float own_decay = std::exp(own.max - max);
        const float added_decay = std::exp(added.max - max);
        own = {max, own.sum * own_decay + added.sum * added_decay};
        if (shortlists != nullptr) {
            const Shortlist& offered = other.shortlists[query];
            kernels.admit(shortlists[query], own, offered.logits, offered.positions, offered.count);
            return;
        }
        for (int64_t i = query * head_dim; i < (query + 1) * head_dim; ++i) {
            totals[i] = totals[i] * own_decay + other.totals[i] * added_decay;
        }
    }

    int64_t head_dim;
    Running* running;
    float* totals;  // The weighted values, on the scale of the running sum.
    Shortlist* shortlists;
};

}  // namespace aa::cpu
