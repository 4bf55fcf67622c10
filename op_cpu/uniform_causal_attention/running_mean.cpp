#include "op_cpu/uniform_causal_attention/running_mean.h"

#include <algorithm>

#include "op_cpu/levels/row_kernels.h"

namespace aa::cpu {

size_t running_mean_scratch_bytes(const RunningMeanProblem& /*problem*/, SimdLevel /*level*/, int /*threads*/) {
    return 0;
}

void run_running_mean(const RunningMeanProblem& problem, const RunningMeanTensors& tensors, SimdLevel level,
                      int threads, void* /*scratch*/) {
    constexpr int64_t kPiece = 1 << 15;
    constexpr int64_t kSumBytes = sizeof(float);
    const AdvanceBeam advance = row_kernels_for(level).advance_beam;
    const int32_t step = *tensors.step;
    const float factor = 1.0F / (problem.output_scale * static_cast<float>(step));
    const int64_t bytes = element_bytes(problem.element);

#pragma omp parallel for collapse(2) num_threads(threads) if (problem.beams * problem.width > kPiece)
    for (int64_t beam = 0; beam < problem.beams; ++beam) {
        for (int64_t column = 0; column < problem.width; column += kPiece) {
            const int64_t own = beam * problem.width + column;
            const int64_t parents = tensors.selected_beams[beam] * problem.width + column;
            advance(problem, {tensors.features + own * bytes, step == 1 ? nullptr : tensors.state + parents * kSumBytes,
                              tensors.new_state + own * kSumBytes, tensors.out + own * bytes,
                              static_cast<int>(std::min(kPiece, problem.width - column)), factor});
        }
    }
}

}  // namespace aa::cpu
