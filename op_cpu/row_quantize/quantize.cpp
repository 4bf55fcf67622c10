#include "op_cpu/row_quantize/quantize.h"

#include <algorithm>

#include "op_cpu/common/rounding.h"
#include "op_cpu/levels/int8_kernels.h"

namespace aa::cpu {

size_t quantize_scratch_bytes(const QuantizeProblem& /*problem*/, SimdLevel /*level*/, int /*threads*/) { return 0; }

void run_quantize(const QuantizeProblem& problem, const QuantizeTensors& tensors, SimdLevel level, int threads,
                  void* /*scratch*/) {
    constexpr int64_t kElementsPerTask = 1 << 16;
    const QuantizeRows quantize = int8_kernels_for(level).quantize;
    const int64_t task_rows = divide_up(kElementsPerTask, std::max<int64_t>(problem.width, 1));
    const int64_t row_bytes = problem.width * element_bytes(problem.input);

#pragma omp parallel for schedule(dynamic) num_threads(threads) if (problem.rows > task_rows)
    for (int64_t row = 0; row < problem.rows; row += task_rows) {
        quantize(problem.input, static_cast<const char*>(tensors.x) + row * row_bytes,
                 std::min(task_rows, problem.rows - row), problem.width, tensors.y + row * problem.width,
                 tensors.scale + row);
    }
}

}  // namespace aa::cpu
