// Cuts a batch into tasks for a team of threads.
#pragma once

#include <cstdint>
#include <vector>

#include "op_cpu/common/requests.h"

namespace aa::cpu {

// Some rows of one request against some of its keys, for one key head.
// Padding rows come as a request without keys, so they need no code of their own.
struct Task {
    static constexpr int kWhole = -1;

    Request request;
    Range rows;  // From the request's first.
    Range keys;
    int64_t key_head = 0;
    int slot = kWhole;  // Where a task that has only a part of its rows' keys leaves its results.

    int64_t cost() const { return rows.size() * keys.size(); }
};

// Rows whose keys were split. Their parts fill consecutive slots, in order of position.
struct Merge {
    Task whole;
    int first_slot;
    int parts;
};

struct Schedule {
    std::vector<Task> tasks;  // The costliest first, so that threads finish together.
    std::vector<Merge> merges;
};

// Depends on the threads alone, which keeps scratch flat in the batch and the context.
int max_slots(int threads);

// A shorter part would spend more on starting and merging than it saves.
constexpr int64_t kUsualMinPartKeys = 1024;

// Covers every row of the query tensor, for every key head.
// If rows have lists of `listed_keys` keys, a task's keys count entries of its list.
Schedule make_schedule(const Requests& requests, Window window, int64_t key_heads, int64_t rows_per_task, int threads,
                       int64_t listed_keys = -1, int64_t min_part_keys = kUsualMinPartKeys);

}  // namespace aa::cpu
