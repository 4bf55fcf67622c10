// What Python asks about the CPU.
#include "ascendsim/export.h"
#include "op_cpu/simd/level.h"
#include "op_cpu/simd/peak.h"

extern "C" {

ASCENDSIM_EXPORT int aa_best_simd_level() { return static_cast<int>(aa::cpu::best_simd_level()); }

// `level` is at most the best one.
ASCENDSIM_EXPORT double aa_peak_flops(int level, bool bf16, int threads) {
    return aa::cpu::measure_peak_flops(static_cast<aa::cpu::SimdLevel>(level), bf16, threads);
}

ASCENDSIM_EXPORT double aa_peak_int8_ops(int level, int threads) {
    return aa::cpu::measure_peak_int8_ops(static_cast<aa::cpu::SimdLevel>(level), threads);
}

ASCENDSIM_EXPORT double aa_peak_int8_score_ops(int level, int threads) {
    return aa::cpu::measure_peak_int8_score_ops(static_cast<aa::cpu::SimdLevel>(level), threads);
}
}
