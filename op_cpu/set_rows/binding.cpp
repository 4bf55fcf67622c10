#include "op_cpu/common/binding.h"
#include "op_cpu/set_rows/set_rows.h"
#include "op_host/set_rows/host.h"

namespace aa::set_rows {
namespace {

cpu::SetRowsTensors tensors_of(const cpu::Pointers& data) {
    return {data.get<char>(kDst), data.get(kIndices), data.get<char>(kRows), data.get<char>(kScales)};
}

[[maybe_unused]] const bool kRegistered = cpu::register_kernel<SetRowsProblem, cpu::SetRowsTensors>(
    "SetRows", {check_arguments, tensors_of, cpu::set_rows_scratch_bytes, cpu::run_set_rows});

}  // namespace
}  // namespace aa::set_rows
