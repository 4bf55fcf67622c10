// Attention with 16-bit queries over listed, packed or joined keys, on the host.
#pragma once

#include <cstddef>
#include <cstdint>

#include "op_cpu/simd/level.h"
#include "op_kernel/common/indexed/problem.h"

namespace aa::cpu {

// Contiguous, apart from the problem's page strides. Absent ones are null. Lengths and page ids must be valid.
struct IndexedTensors {
    const char* query;
    const char* key;
    const char* value;
    const int32_t* sparse_indices;
    const int32_t* block_table;
    const int32_t* query_lengths;
    const int32_t* key_lengths;
    const char* query_rope;
    const char* key_rope;
    const float* sinks;
    char* out;
    float* softmax_max;
    float* softmax_sum;
    const char* entries = nullptr;
    const int32_t* entry_table = nullptr;
};

size_t indexed_scratch_bytes(const IndexedProblem& problem, SimdLevel level, int threads);

void run_indexed(const IndexedProblem& problem, const IndexedTensors& tensors, SimdLevel level, int threads,
                 void* scratch);

}  // namespace aa::cpu
