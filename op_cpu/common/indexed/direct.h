// Attention over lists for rows with few heads, which would not repay the packing of their keys.
#pragma once

#include "op_cpu/common/indexed/attention.h"
#include "op_cpu/common/indexed/direct_kernels.h"
#include "op_cpu/common/schedule.h"
#include "op_cpu/common/softmax_state.h"

namespace aa::cpu {

class DirectAttention {
public:
    static bool suits(const IndexedProblem& problem);

    // `heads` counts those of all rows of a task.
    DirectAttention(Arena& arena, const IndexedProblem& problem, const IndexedTensors& tensors,
                    const DirectKernels& kernels, int64_t heads);

    // Adds the task's keys to `state`, which is [row][head].
    void attend(const Task& task, const SoftmaxState& state);

private:
    static constexpr int kAddresses = kDirectKeys + kDirectKeysAhead + 4;

    void locate(const Task& task, int count);

    const IndexedProblem& problem_;
    const IndexedTensors& tensors_;
    const DirectKernels& kernels_;
    float* queries_;
    float* weights_;
    int32_t positions_[kDirectKeys];
    const char* keys_[kAddresses];
    const char* values_[kAddresses];
};

}  // namespace aa::cpu
