// The mean of an entry's values, weighted in each channel by the softmax of its gates.
#pragma once

#include "../common/broadcast.h"
#include "terms.h"

namespace aa::aa_compressor {

// Leaves exp(gate - the channel's largest) in place of each gate. The biases are spoilt.
__aicore__ inline void exponentiate(const Terms& terms, int32_t width) {
    const LocalTensor<float>& largest = terms.biases;
    const int32_t biased = terms.biased_rows * width;
    AscendC::Add(terms.gates[biased], terms.gates[biased], terms.biases[biased], terms.rows * width - biased);
    // The first halving leaves the gates as they are. Its halves may share a row, which a maximum does not mind.
    const int32_t kept = ceil_div(terms.rows, 2);
    vector_barrier();
    AscendC::Max(largest, terms.gates, terms.gates[(terms.rows - kept) * width], kept * width);
    fold_rows<Fold::kMax>(largest, kept, width);
    constexpr int32_t kRowsAtOnce = 128;  // An instruction counts its repeats in a byte.
    for (int32_t row = 0; row < terms.rows; row += kRowsAtOnce) {
        Matrix{terms.gates[row * width], smaller(kRowsAtOnce, terms.rows - row), width, width}.by_column<Op::kSub>(
            largest);
    }
    vector_barrier();
    AscendC::Exp(terms.gates, terms.gates, terms.rows * width);
}

// Pools one slice of the channels of the step's entry in `row`, into the workspace.
__aicore__ inline void pool(const Arguments& arguments, VectorMemory& memory, const Step& step, int32_t row,
                            int32_t channel) {
    const CompressorProblem& problem = arguments.tiling.problem;
    const int32_t width = smaller(arguments.tiling.slice_width, problem.width - channel);
    const int32_t first_group = step.start / problem.ratio + row - step.first_row + 1 - problem.groups;
    Terms terms(arguments, memory.begin_load(), width);
    for (int32_t group = larger(-first_group, 0); group < problem.groups; ++group) {
        const int32_t begin = (first_group + group) * problem.ratio;
        terms.load(step, begin, begin + problem.ratio, group * problem.width + channel);
    }

    const LocalTensor<float> mean = memory.begin_compute();
    exponentiate(terms, width);
    vector_barrier();
    AscendC::Mul(terms.values, terms.values, terms.gates, terms.rows * width);
    fold_rows<Fold::kSum>(terms.values, terms.rows, width);
    fold_rows<Fold::kSum>(terms.gates, terms.rows, width);
    vector_barrier();
    AscendC::Div(mean, terms.values, terms.gates, width);

    memory.begin_store();
    AscendC::DataCopy(arguments.pooled(row)[channel], mean, width);
    memory.end_store();
}

}  // namespace aa::aa_compressor
