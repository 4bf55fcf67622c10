#include "op_cpu/uniform_causal_attention/running_mean.h"

#include <algorithm>

#include "op_cpu/common/parallel.h"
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

    // A piece runs through the features of all beams as if they were one axis.
    for_each_piece(problem.beams * problem.width, kPiece, threads, [&](int64_t own, int64_t end) {
        for (int64_t beam = own / problem.width; own < end; ++beam) {
            const int64_t column = own - beam * problem.width;
            const int64_t count = std::min(end - own, problem.width - column);
            const int64_t parents = tensors.selected_beams[beam] * problem.width + column;
            advance(problem,
                    {tensors.features + own * bytes, step == 1 ? nullptr : tensors.state + parents * kSumBytes,
                     tensors.new_state + own * kSumBytes, tensors.out + own * bytes, static_cast<int>(count), factor});
            own += count;
        }
    });
}

}  // namespace aa::cpu
