// What Python asks about the CPU.
#include "op_cpu/simd/level.h"
#include "op_cpu/simd/peak.h"
#include "op_runtime/export.h"

extern "C" {

OP_RUNTIME_EXPORT int aa_best_simd_level() { return static_cast<int>(aa::cpu::best_simd_level()); }

// `level` is at most the best one.
OP_RUNTIME_EXPORT double aa_peak_flops(int level, bool bf16, int threads) {
    return aa::cpu::measure_peak_flops(static_cast<aa::cpu::SimdLevel>(level), bf16, threads);
}

OP_RUNTIME_EXPORT double aa_peak_int8_ops(int level, int threads) {
    return aa::cpu::measure_peak_int8_ops(static_cast<aa::cpu::SimdLevel>(level), threads);
}

OP_RUNTIME_EXPORT double aa_peak_int8_score_ops(int level, int threads) {
    return aa::cpu::measure_peak_int8_score_ops(static_cast<aa::cpu::SimdLevel>(level), threads);
}
}
