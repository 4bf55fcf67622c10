// The backward pass of attention over listed or joined keys, on the host.
#pragma once

#include <cstddef>
#include <cstdint>

#include "op_cpu/simd/level.h"
#include "op_kernel/common/attention_grad/problem.h"

namespace aa::cpu {

// The same tensors' gradients have this form too.
struct AttentionOperands {
    char* query;
    char* query_rope;
    char* key;
    char* key_rope;
    char* value;
    char* entries;
};

// Contiguous. Absent inputs are null. The lengths must be valid.
struct AttentionGradTensors {
    AttentionOperands inputs;
    AttentionOperands grads;
    const int32_t* indices;
    const int32_t* query_lengths;
    const int32_t* key_lengths;
    const char* out_grad;
    const char* out;
    const float* lse;
    const float* lse_grad;
    float* delta;
};

size_t attention_grad_scratch_bytes(const AttentionGradProblem& problem, SimdLevel level, int threads);

void run_attention_grad(const AttentionGradProblem& problem, const AttentionGradTensors& tensors, SimdLevel level,
                        int threads, void* scratch);

}  // namespace aa::cpu
