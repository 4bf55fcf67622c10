#include "op_cpu/set_rows/set_rows.h"

#include <algorithm>
#include <cstring>

#include "op_cpu/common/scatter.h"
#include "op_cpu/levels/row_kernels.h"
#include "op_cpu/row_quantize/quantize.h"
#include "op_cpu/simd/half.h"

namespace aa::cpu {
namespace {

int64_t row_bytes(const SetRowsProblem& problem) {
    return problem.lines * problem.width * element_bytes(problem.source);
}

class Writer {
public:
    Writer(const SetRowsProblem& problem, const SetRowsTensors& tensors, SimdLevel level)
        : problem_(problem),
          tensors_(tensors),
          row_bytes_(row_bytes(problem)),
          convert_(row_kernels_for(level).converter(problem.source, problem.target)),
          quantize_(quantizer_for(level, problem.target)) {}

    AA_INLINE void operator()(int64_t row, int64_t slot, int64_t next_slot) const {
        const char* from = tensors_.rows + row * row_bytes_;
        char* to = find_slot(tensors_.dst, problem_.values, slot);
        const char* next = find_slot(tensors_.dst, problem_.values, next_slot);
        if (problem_.scale != Element::kAbsent) {
            fetch_slot(next, problem_.values);
            quantize(from, to, find_slot(tensors_.scales, problem_.scales, slot));
        } else if (problem_.source == problem_.target) {
            fetch_slot(next, problem_.values);
            std::memcpy(to, from, row_bytes_);
        } else {
            convert_(from, to, problem_.width, next);
        }
    }

private:
    void quantize(const char* from, char* to, char* scales) const {
        constexpr int64_t kLinesAtOnce = 64;
        float found[kLinesAtOnce];
        for (int64_t line = 0; line < problem_.lines; line += kLinesAtOnce) {
            const int64_t count = std::min(kLinesAtOnce, problem_.lines - line);
            const int64_t first = line * problem_.width;
            quantize_(problem_.source, from + first * element_bytes(problem_.source), count, problem_.width,
                      reinterpret_cast<int8_t*>(to + first), found);
            for (int64_t i = 0; i < count; ++i) {
                char* scale = scales + (line + i) * element_bytes(problem_.scale);
                problem_.scale == Element::kFloat ? store(scale, found[i]) : store(scale, to_fp16(found[i]));
            }
        }
    }

    const SetRowsProblem& problem_;
    const SetRowsTensors& tensors_;
    int64_t row_bytes_;
    ConvertRow convert_;
    QuantizeRows quantize_;
};

}  // namespace

size_t set_rows_scratch_bytes(const SetRowsProblem& problem, SimdLevel /*level*/, int threads) {
    return Scatter(problem.indices, row_bytes(problem), threads).scratch_bytes();
}

void run_set_rows(const SetRowsProblem& problem, const SetRowsTensors& tensors, SimdLevel level, int threads,
                  void* scratch) {
    Scatter(problem.indices, row_bytes(problem), threads)
        .run(tensors.indices, scratch, Writer(problem, tensors, level));
}

}  // namespace aa::cpu
