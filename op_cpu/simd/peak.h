// The yardstick for a kernel's speed.
#pragma once

#include "op_cpu/simd/level.h"

namespace aa::cpu {

// Measures the FLOP/s of the multiply-add that this level uses for bf16 or fp16 inputs, from registers alone.
// Takes about a tenth of a second.
double measure_peak_flops(SimdLevel level, bool bf16, int threads);

// The same for exact products of any int8, in operations a second.
double measure_peak_int8_ops(SimdLevel level, int threads);

// The same for the int8 indexer's products, of unsigned by signed bytes where the level has those.
double measure_peak_int8_score_ops(SimdLevel level, int threads);

}  // namespace aa::cpu
