// The compressor on the host.
#pragma once

#include <cstddef>

#include "op_cpu/simd/level.h"
#include "op_host/aa_compressor/steps.h"

namespace aa::cpu {

struct CompressorTensors {
    const uint16_t* x;
    const uint16_t* matrices[2];  // Of the values, and of the gates.
    float* state;
    const float* ape;
    const void* norm_weight;
    const void* rope_sin;
    const void* rope_cos;
    const int32_t* table;
    aa_compressor::StepLengths lengths;
    uint16_t* result;
};

size_t compressor_scratch_bytes(const CompressorProblem& problem, SimdLevel level, int threads);
void run_compressor(const CompressorProblem& problem, const CompressorTensors& tensors, SimdLevel level, int threads,
                    void* scratch);

}  // namespace aa::cpu
