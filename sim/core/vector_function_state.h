// The 950's register instructions, as far as their vector function has come.
#pragma once

#include <deque>
#include <memory>
#include <utility>

#include "lazy_array.h"
#include "storage.h"

namespace ascendsim {

// The last load or store of a block of UB by a register.
struct RegisterAccess {
    Touch touch;
    int64_t step;
    uintptr_t held_in;
};

struct RegisterHistory {
    RegisterAccess load;
    RegisterAccess store;
};

struct VectorFunction {
    InstructionId id = 0;
    int live_registers = 0;

    // A core's steps are counted through all its vector functions.
    int64_t step = 0;
    int64_t first_step = 0;
    int64_t newest_input = 0;  // The last load that the running step's operands come from.

    // Accesses before these steps have a barrier behind them, or belong to an earlier function.
    int64_t stores_before_loads = 0;
    int64_t stores_before_stores = 0;
    int64_t loads_before_stores = 0;
    int64_t newest_stored_load = 0;  // The last load that any store has waited for.
    std::unique_ptr<LazyArray<RegisterHistory>> history;

    double finished_cycles = 0;  // Up to its last barrier.
    double load_cycles = 0;
    double store_cycles = 0;
    double compute_cycles = 0;

    int64_t squeezed_bytes = -1;                      // By a Squeeze whose store has yet to come.
    std::deque<std::pair<int64_t, int64_t>> tensors;  // Those whose addresses the kernel took last.
};

}  // namespace ascendsim
