// The kernel's arguments, and what a cube core and its vector cores hand each other through the workspace.
#pragma once

#include "../flash/rounds.h"
#include "../gradients/key_sums.h"
#include "tiling.h"

namespace aa::attention_grad {

using namespace aa::gradients;

// The same tensors' gradients have this form too. Absent ones are null.
struct Operands {
    GM_ADDR query;
    GM_ADDR query_rope;
    GM_ADDR key;
    GM_ADDR key_rope;
    GM_ADDR value;
    GM_ADDR entries;
};

struct Arguments {
    Operands inputs;
    Operands grads;
    GM_ADDR indices;
    GM_ADDR query_lengths;
    GM_ADDR key_lengths;
    GM_ADDR out;
    GM_ADDR out_grad;
    GM_ADDR lse;
    GM_ADDR lse_grad;
    GM_ADDR delta;
    GM_ADDR workspace;
    const AttentionGradTiling& tiling;

    __aicore__ inline RequestCursor requests() const { return {tiling.work, query_lengths, key_lengths}; }
    __aicore__ inline int32_t heads() const { return static_cast<int32_t>(tiling.problem.forward.heads_per_group); }
    __aicore__ inline int32_t width() const { return static_cast<int32_t>(tiling.problem.forward.head_dim); }

    __aicore__ inline GM_ADDR gathered(int64_t worker, int64_t round) const {
        return slot(tiling.gathered, worker * kGatherSlots + round % kGatherSlots);
    }
    // Two matrices of [key][lanes]: key . query and then value . out_grad.
    __aicore__ inline GlobalTensor<float> scores(int64_t worker, int64_t round, int32_t matrix) const {
        return global_tensor<float>(slot(tiling.scores, worker * kSlots + round % kSlots))[matrix * matrix_size()];
    }
    // Two more, in 16 bits: the probabilities and then the gradients of the scores.
    template <typename T>
    __aicore__ inline GlobalTensor<T> weights(int64_t worker, int64_t round, int32_t matrix) const {
        return global_tensor<T>(slot(tiling.weights, worker * kSlots + round % kSlots))[matrix * matrix_size()];
    }
    // fp32 [head][depth]
    __aicore__ inline GM_ADDR query_sums(int64_t cube, int64_t block) const {
        return slot(tiling.query_sums, cube * kSlots + block % kSlots);
    }

private:
    __aicore__ inline GM_ADDR slot(const Slots& slots, int64_t index) const {
        return workspace + slots.offset + index * slots.bytes;
    }
    __aicore__ inline int32_t matrix_size() const { return kHalfKeys * tiling.lanes; }
};

// No flag says that a slot is free again. A core fills it only after a later hand-over from the core that read it.
using Gathered = flash::Handover<0, PIPE_MTE3>;
using Scored = flash::Handover<kSlots, PIPE_FIX>;
using Weighed = flash::Handover<2 * kSlots, PIPE_MTE3>;
using Differentiated = flash::Handover<3 * kSlots, PIPE_FIX>;

}  // namespace aa::attention_grad
