#include "op_cpu/common/binding.h"
#include "op_cpu/aa_set_packed_rows/set_packed_rows.h"
#include "op_host/aa_set_packed_rows/host.h"

namespace aa::aa_set_packed_rows {
namespace {

cpu::PackedRowsTensors tensors_of(const cpu::Pointers& data) {
    return {data.get<char>(kDst), data.get(kIndices), data.get<char>(kRows), data.get<char>(kRope)};
}

[[maybe_unused]] const bool kRegistered = cpu::register_kernel<PackedRowsProblem, cpu::PackedRowsTensors>(
    "AaSetPackedRows", {check_arguments, tensors_of, cpu::set_packed_rows_scratch_bytes, cpu::run_set_packed_rows});

}  // namespace
}  // namespace aa::aa_set_packed_rows
