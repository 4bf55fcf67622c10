// One thread's share of the scratch, and the attention it computes there.
#pragma once

#include <cstdint>

#include "op_cpu/common/arena.h"
#include "op_cpu/common/schedule.h"
#include "op_cpu/int8_flash_attention/key_block.h"
#include "op_cpu/int8_flash_attention/mask_reader.h"
#include "op_cpu/int8_flash_attention/plan.h"
#include "op_cpu/int8_flash_attention/state.h"
#include "op_cpu/levels/int8_kernels.h"

namespace aa::cpu {

// A task's `key_head` counts groups of the plan's key heads. Its queries are ordered [key head][row][head of the
// group].
class alignas(64) AttentionWorker {
public:
    AttentionWorker(Arena& arena, const AttentionProblem& problem, const AttentionTensors& tensors,
                    const AttentionPlan& plan, const Int8Kernels& kernels);

    // Takes the task's keys into `state`.
    void attend(const Task& task, const AttentionState& state);
    // Writes the task's outputs from a state that holds all its keys.
    void finish(const Task& task, const AttentionState& state);

    int64_t queries_of(const Task& task) const { return heads_of(task).size() * queries_per_head(task); }
    const AttentionState& own_state() const { return own_state_; }

private:
    struct Query {
        MaskReader::Row mask_row;
        int64_t key_end;  // It sees no position from this one on.
    };

    Range heads_of(const Task& task) const;
    int queries_per_head(const Task& task) const {
        return static_cast<int>(task.rows.size() * problem_.heads_per_group);
    }
    // From a query's index in the tensors to that of one a few rows on, which the hardware cannot guess.
    int64_t rows_ahead() const { return 8 * problem_.key_heads * problem_.heads_per_group; }
    template <class Visit>
    void for_each_query(const Task& task, Visit visit) const;

    const float* channels_of(const float* scales, int64_t key_head) const {
        return scales == nullptr ? nullptr : scales + key_head * head_dim_;
    }

    void prepare_queries(const Task& task);
    void attend_by_head(const Task& task, const AttentionState& state, Range remaining);
    void attend_by_strip(const AttentionState& state, int first_query, int heads, int per_head);
    SoftmaxTile make_tile(const AttentionState& state, int head, int first, int rows);
    void vet_scales(int head) const;
    void softmax(const SoftmaxTile& tile, const AttentionState& state, int first, int buffer_row);
    void add_leaders(int head, int buffer_row, int rows, float* totals) const;
    const float* weigh_shortlist(const Task& task, int64_t key_head, Shortlist& shortlist, Running running);

    const AttentionProblem& problem_;
    const AttentionTensors& tensors_;
    const AttentionPlan& plan_;
    const Int8Kernels& kernels_;
    const ProductKernels& product_;
    int head_dim_;
    RowLayout layout_;
    AttentionState own_state_;
    KeyBlock block_;
    MaskReader mask_reader_;

    // One entry or row for each query.
    Query* queries_;
    float* query_scales_;
    uint32_t* prepared_;
    // For the block, of one key head.
    uint32_t* packed_keys_;
    uint32_t* packed_values_;
    // One entry or row for each query that is between the two products.
    int32_t* products_;
    QuantizedRows quantized_;
    // One row for each query of a softmax tile.
    float* masks_;
    // The output of one query, with probs="global".
    float* weighed_;
};

}  // namespace aa::cpu
