#include "op_cpu/row_quantize/quantize.h"

#include <algorithm>

#include "op_cpu/common/parallel.h"
#include "op_cpu/levels/int8_kernels.h"
#include "op_cpu/levels/row_kernels.h"

namespace aa::cpu {

QuantizeRows quantizer_for(SimdLevel level, Element output) {
    return output == Element::kFp8 ? row_kernels_for(level).quantize_fp8 : int8_kernels_for(level).quantize;
}

size_t quantize_scratch_bytes(const QuantizeProblem& /*problem*/, SimdLevel /*level*/, int /*threads*/) { return 0; }

void run_quantize(const QuantizeProblem& problem, const QuantizeTensors& tensors, SimdLevel level, int threads,
                  void* /*scratch*/) {
    constexpr int64_t kElementsPerTask = 1 << 16;
    const QuantizeRows quantize = quantizer_for(level, problem.output);
    const int64_t task_rows = divide_up(kElementsPerTask, std::max<int64_t>(problem.width, 1));
    const int64_t row_bytes = problem.width * element_bytes(problem.input);

    for_each_piece(problem.rows, task_rows, threads, [&](int64_t row, int64_t end) {
        quantize(problem.input, static_cast<const char*>(tensors.x) + row * row_bytes, end - row, problem.width,
                 tensors.y + row * problem.width, tensors.scale + row);
    });
}

}  // namespace aa::cpu
