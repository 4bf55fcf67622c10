// uniform_causal_attention on the host.
#pragma once

#include <cstddef>

#include "op_cpu/simd/level.h"
#include "op_kernel/uniform_causal_attention/uniform_causal_attention_tiling.h"

namespace aa::cpu {

// All contiguous.
struct RunningMeanTensors {
    const char* features;
    const char* state;
    const int32_t* step;
    const int32_t* selected_beams;
    char* out;
    char* new_state;
};

size_t running_mean_scratch_bytes(const RunningMeanProblem& problem, SimdLevel level, int threads);

void run_running_mean(const RunningMeanProblem& problem, const RunningMeanTensors& tensors, SimdLevel level,
                      int threads, void* scratch);

}  // namespace aa::cpu
