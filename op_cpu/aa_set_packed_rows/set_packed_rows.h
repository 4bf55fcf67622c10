// The packing form of set_rows on the host.
#pragma once

#include <cstddef>

#include "op_cpu/simd/level.h"
#include "op_kernel/aa_set_packed_rows/aa_set_packed_rows_tiling.h"

namespace aa::cpu {

struct PackedRowsTensors {
    char* dst;
    const void* indices;
    const char* rows;
    const char* rope;  // May be null.
};

size_t set_packed_rows_scratch_bytes(const PackedRowsProblem& problem, SimdLevel level, int threads);

void run_set_packed_rows(const PackedRowsProblem& problem, const PackedRowsTensors& tensors, SimdLevel level,
                         int threads, void* scratch);

}  // namespace aa::cpu
