// Both lightning indexers on the host CPU.
#pragma once

#include <cstddef>
#include <cstdint>

#include "op_cpu/simd/level.h"
#include "op_host/common/indexer_problem.h"

namespace aa::cpu {

// Contiguous apart from the page stride. Lengths and used page ids must be valid. Absent tensors are null.
struct IndexerTensors {
    const void* query;
    const void* key;
    const void* weights;
    const int32_t* query_lengths;
    const int32_t* key_lengths;
    const int32_t* block_table;
    int64_t key_page_stride;  // Elements between pages; paged only.
    int32_t* indices;
    void* values = nullptr;
    const void* query_scale = nullptr;
    const void* key_scale = nullptr;
    int64_t key_scale_page_stride = 0;
};

// Does not depend on the number of keys.
size_t indexer_scratch_bytes(const IndexerProblem& problem, SimdLevel level, int threads);

// Writes every output element. `scratch` is 64-byte aligned and need not be initialised. `threads` is at least 1.
// Both functions throw std::invalid_argument for a level above best_simd_level().
void run_indexer(const IndexerProblem& problem, const IndexerTensors& tensors, SimdLevel level, int threads,
                 void* scratch);

}  // namespace aa::cpu
