// The indexer's loss on the CPU.
#pragma once

#include "op_cpu/common/kl/products.h"

namespace aa::cpu {

struct KlLossTensors : KlInputs {
    const float* softmax_lse;
    const float* sinks;
    float* loss;
    float* target_sum;
    float* index_lse;
    float* target;
    float* attention_lse;
};

size_t kl_loss_scratch_bytes(const KlProblem& problem, SimdLevel level, int threads);
void run_kl_loss(const KlProblem& problem, const KlLossTensors& tensors, SimdLevel level, int threads, void* scratch);

}  // namespace aa::cpu
