// One thread's two jobs in attention's backward pass.
#pragma once

#include "op_cpu/common/attention_grad/attention_grad.h"
#include "op_cpu/common/gradients/key_sums.h"
#include "op_cpu/common/requests.h"

namespace aa::cpu {

// One query row and key head, while it is in the batch. A long list goes through it a part at a time.
struct RowInFlight {
    static constexpr int64_t kMostPicks = 2048;

    RowInFlight(Arena& arena, const AttentionGradProblem& problem);

    int64_t group = 0;  // Among all rows and key heads.
    Request request;
    int64_t next_key = 0;  // Numbered as in TaskKeys.
    bool is_done = true;
    int picks = 0;
    int32_t* targets;  // Each pick's row of the sums.
    float* weights;    // As ScoredKeys describes them.
    float* operands;   // The queries with their rope parts, and then the output gradients.
    float* query_sums;
};

class alignas(64) GradWorker {
public:
    GradWorker(Arena& arena, const AttentionGradProblem& problem, const AttentionGradTensors& tensors,
               const GradientKernels& kernels);

    // Finds the weights of the row's next picks, and after the last writes its query's gradient.
    void weigh(RowInFlight& row) const;
    // Adds those picks' gradients to the sums that this owner has.
    void add_key_grads(const RowInFlight& row, const KeySums& sums, int owner, int owners) const;

private:
    static constexpr int kBlockKeys = 96;

    bool take_picks(RowInFlight& row) const;
    void begin(const RowInFlight& row) const;
    void weigh_block(const RowInFlight& row, int first, int count, const float* lse, const float* deltas) const;
    void widen_heads(const char* tensor, int64_t group, int width, float* to) const;
    void widen_keys(const char* tensor, const int32_t* targets, int count, int width, float* to) const;
    void score(const float* keys, int count, const float* heads, int steps, float* scores) const;
    void add_block(const RowInFlight& row, float* const* targets, int count) const;

    const AttentionGradProblem& problem_;
    const AttentionGradTensors& tensors_;
    const GradientKernels& kernels_;
    int heads_;
    int width_;
    int depth_;
    int lanes_;
    int64_t head_pitch_;
    int64_t token_pitch_;
    float* transposed_;  // A row's operands as [depth + width][lanes].
    float* tokens_;
    float* scores_;
    float* grads_;
    float* weights_;  // Of a block, in the order that its product needs.
};

}  // namespace aa::cpu
