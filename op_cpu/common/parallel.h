// Shares a loop among threads.
#pragma once

#include <algorithm>
#include <cstdint>

#include "op_cpu/common/rounding.h"

namespace aa::cpu {

// Even a parallel region of one thread ends with a system call, which a tiny call would feel.
inline bool is_worth_a_team(int64_t threads, int64_t tasks) { return threads > 1 && tasks > 1; }

// Calls `run(begin, end)` for pieces of 0..count that are at most `piece` long.
template <class Run>
void for_each_piece(int64_t count, int64_t piece, int threads, Run run) {
    const auto run_from = [&](int64_t begin) { run(begin, std::min(begin + piece, count)); };
    if (!is_worth_a_team(threads, divide_up(count, piece))) {
        for (int64_t begin = 0; begin < count; begin += piece) run_from(begin);
        return;
    }
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (int64_t begin = 0; begin < count; begin += piece) run_from(begin);
}

}  // namespace aa::cpu
