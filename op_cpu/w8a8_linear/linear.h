// The int8 linear layer on the host.
#pragma once

#include <cstddef>
#include <cstdint>

#include "op_cpu/simd/level.h"
#include "op_host/w8a8_linear/problem.h"

namespace aa::cpu {

// All contiguous. Absent ones are null.
struct LinearTensors {
    const int8_t* x;
    const int8_t* weight;
    const void* bias;
    const float* alphas;
    const float* x_scale;
    void* y;
};

size_t linear_scratch_bytes(const LinearProblem& problem, SimdLevel level, int threads);

void run_linear(const LinearProblem& problem, const LinearTensors& tensors, SimdLevel level, int threads,
                void* scratch);

}  // namespace aa::cpu
