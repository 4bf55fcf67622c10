// Int8 flash attention on the host.
#pragma once

#include <cstddef>
#include <cstdint>

#include "op_cpu/simd/level.h"
#include "op_kernel/int8_flash_attention/attention_problem.h"

namespace aa::cpu {

// Contiguous, apart from the problem's page and mask strides. Absent ones are null. Lengths and indices must be valid.
struct AttentionTensors {
    const char* query;
    const int8_t* key;
    const int8_t* value;
    const float* query_scale;
    const float* key_scale;
    const float* value_scale;
    const void* mask;
    const int32_t* query_lengths;
    const int32_t* key_lengths;
    const int32_t* block_table;
    const int32_t* sparse_indices;
    const float* key_channel_scale;
    const float* value_channel_scale;
    void* out;
    float* lse;
};

size_t attention_scratch_bytes(const AttentionProblem& problem, SimdLevel level, int threads);

void run_attention(const AttentionProblem& problem, const AttentionTensors& tensors, SimdLevel level, int threads,
                   void* scratch);

}  // namespace aa::cpu
