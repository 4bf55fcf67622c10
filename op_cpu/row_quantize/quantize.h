// Row-wise quantisation to int8 or fp8 on the host.
#pragma once

#include <cstddef>
#include <cstdint>

#include "op_cpu/row_quantize/quantize_kernels.h"
#include "op_cpu/simd/level.h"
#include "op_host/row_quantize/problem.h"

namespace aa::cpu {

// All contiguous.
struct QuantizeTensors {
    const void* x;
    int8_t* y;
    float* scale;
};

QuantizeRows quantizer_for(SimdLevel level, Element output);

size_t quantize_scratch_bytes(const QuantizeProblem& problem, SimdLevel level, int threads);

void run_quantize(const QuantizeProblem& problem, const QuantizeTensors& tensors, SimdLevel level, int threads,
                  void* scratch);

}  // namespace aa::cpu
