// set_rows on the host.
#pragma once

#include <cstddef>

#include "op_cpu/simd/level.h"
#include "op_kernel/set_rows/set_rows_problem.h"

namespace aa::cpu {

struct SetRowsTensors {
    char* dst;
    const void* indices;
    const char* rows;
    char* scales;
};

size_t set_rows_scratch_bytes(const SetRowsProblem& problem, SimdLevel level, int threads);

void run_set_rows(const SetRowsProblem& problem, const SetRowsTensors& tensors, SimdLevel level, int threads,
                  void* scratch);

}  // namespace aa::cpu
