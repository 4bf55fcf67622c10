// The gradients of the indexer's loss on the CPU.
#pragma once

#include "op_cpu/common/kl/products.h"

namespace aa::cpu {

struct KlGradTensors : KlInputs {
    const float* d_loss;
    const float* target_sum;
    const float* index_lse;
    const float* target;
    const float* attention_lse;
    char* d_index_query;
    char* d_index_key;
    float* d_weights;
};

size_t kl_grad_scratch_bytes(const KlProblem& problem, SimdLevel level, int threads);
// The bits depend on the number of threads, and not on their timing.
void run_kl_grad(const KlProblem& problem, const KlGradTensors& tensors, SimdLevel level, int threads, void* scratch);

}  // namespace aa::cpu
