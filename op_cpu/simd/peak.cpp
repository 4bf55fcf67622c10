#include "op_cpu/simd/peak.h"

#include <algorithm>
#include <chrono>

#include "op_cpu/levels/int8_kernels.h"
#include "op_cpu/levels/kernels.h"

namespace aa::cpu {
namespace {

double measure_peak(double (*spin)(int64_t rounds), int64_t rounds, int threads) {
    // The best of many short trials, since other processes can only slow one down.
    constexpr int kTrials = 16;
    double peak = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
        double flops = 0;
        const auto start = std::chrono::steady_clock::now();
#pragma omp parallel num_threads(threads) reduction(+ : flops)
        flops += spin(rounds);
        const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
        peak = std::max(peak, flops / elapsed.count());
    }
    return peak;
}

}  // namespace

double measure_peak_flops(SimdLevel level, bool bf16, int threads) {
    return measure_peak(kernels_for(level, bf16).spin, 1 << 20, threads);
}

double measure_peak_int8_ops(SimdLevel level, int threads) {
    return measure_peak(int8_kernels_for(level).spin_product, 1 << 19, threads);
}

double measure_peak_int8_score_ops(SimdLevel level, int threads) {
    return measure_peak(int8_kernels_for(level).spin_score, 1 << 19, threads);
}

}  // namespace aa::cpu
