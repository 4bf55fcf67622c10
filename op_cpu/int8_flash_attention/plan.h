// How an attention call is cut into tasks. It depends on shapes alone, since the scratch is sized by it.
#pragma once

#include <cstdint>

#include "op_kernel/int8_flash_attention/attention_problem.h"

namespace aa::cpu {

// A query is one head of one row.
struct AttentionPlan {
    AttentionPlan(const AttentionProblem& problem, int threads);

    int64_t rows;       // Of a task, at most.
    int64_t key_heads;  // The same. Neighbouring heads share pages of the cache and rows of the mask.
    int64_t queries;    // The same.
    bool splits_keys;   // Whether threads may share the keys of a task.
};

}  // namespace aa::cpu
