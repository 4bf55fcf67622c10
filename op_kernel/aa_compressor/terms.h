// Some channels of consecutive tokens in UB, from the state or from the ring.
#pragma once

#include "steps.h"
#include "vector_memory.h"

namespace aa::aa_compressor {

class Terms {
public:
    __aicore__ inline Terms(const Arguments& arguments, const LocalTensor<float>& arrival, int32_t width)
        : values(arrival),
          gates(arrival[VectorMemory::kPartFloats]),
          biases(arrival[2 * VectorMemory::kPartFloats]),
          arguments_(arguments),
          width_(width) {}

    // Appends the positions begin..end. Those before the step that have no page are left out.
    __aicore__ inline void load(const Step& step, int32_t begin, int32_t end, int32_t channel) {
        const CompressorProblem& problem = arguments_.tiling.problem;
        for (int32_t position = begin, count = 0; position < end; position += count) {
            GlobalTensor<float> source;
            if (position < step.start) {
                const int32_t row = position % problem.page_size;
                count = smaller(smaller(end, step.start) - position, problem.page_size - row);
                const int64_t page = arguments_.page_of(step.request, position);
                if (page == 0) continue;
                source = arguments_.state_row(page, row);
                biased_rows += count;
            } else {
                const int32_t token = step.token_at(position);
                const int32_t until_wrap = arguments_.tiling.ring_tokens - token % arguments_.tiling.ring_tokens;
                const int32_t in_group = position % problem.ratio;
                count = smaller(smaller(end - position, until_wrap), problem.ratio - in_group);
                source = arguments_.projected(token);
                append(biases, global_tensor<float>(arguments_.ape)[in_group * problem.channels + channel], count,
                       problem.channels);
            }
            append(values, source[channel], count, arguments_.row_floats());
            append(gates, source[problem.channels + channel], count, arguments_.row_floats());
            rows += count;
        }
    }

    LocalTensor<float> values;
    LocalTensor<float> gates;
    LocalTensor<float> biases;
    int32_t rows = 0;
    int32_t biased_rows = 0;  // The first ones, from the state, whose gates have their biases already.

private:
    __aicore__ inline void append(const LocalTensor<float>& target, const GlobalTensor<float>& source, int32_t count,
                                  int32_t stride) const {
        AscendC::DataCopy(
            target[rows * width_], source,
            AscendC::DataCopyParams(count, width_ / kFloatsPerBlock, (stride - width_) / kFloatsPerBlock, 0));
    }

    const Arguments& arguments_;
    int32_t width_;
};

}  // namespace aa::aa_compressor
