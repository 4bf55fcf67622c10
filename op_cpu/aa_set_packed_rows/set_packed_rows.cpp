#include "op_cpu/aa_set_packed_rows/set_packed_rows.h"

#include "op_cpu/common/scatter.h"
#include "op_cpu/levels/row_kernels.h"

namespace aa::cpu {
namespace {

int64_t bytes_of(const PackedRowsProblem& problem, int64_t elements) {
    return elements * element_bytes(problem.source);
}

Scatter scatter_of(const PackedRowsProblem& problem, int threads) {
    return {problem.indices, bytes_of(problem, problem.latents + kRopeDim), threads};
}

}  // namespace

size_t set_packed_rows_scratch_bytes(const PackedRowsProblem& problem, SimdLevel /*level*/, int threads) {
    return scatter_of(problem, threads).scratch_bytes();
}

void run_set_packed_rows(const PackedRowsProblem& problem, const PackedRowsTensors& tensors, SimdLevel level,
                         int threads, void* scratch) {
    const auto row_bytes = static_cast<int32_t>(problem.slots.slot_bytes);
    const PackRow pack = row_kernels_for(level).packer(row_bytes, problem.source, problem.target);
    scatter_of(problem, threads).run(tensors.indices, scratch, [&](int64_t row, int64_t slot, int64_t next_slot) {
        fetch_slot(find_slot(tensors.dst, problem.slots, next_slot), problem.slots);
        const char* latents = tensors.rows + bytes_of(problem, row * problem.width);
        const char* rope = problem.width == problem.latents ? tensors.rope + bytes_of(problem, row * kRopeDim)
                                                            : latents + bytes_of(problem, problem.latents);
        pack(latents, rope, find_slot(tensors.dst, problem.slots, slot));
    });
}

}  // namespace aa::cpu
