#include "op_cpu/common/binding.h"
#include "op_cpu/w8a8_linear/linear.h"
#include "op_host/w8a8_linear/host.h"

namespace aa::w8a8_linear {
namespace {

cpu::LinearTensors tensors_of(const cpu::Pointers& data) {
    return {data.get<int8_t>(kX),     data.get<int8_t>(kWeight), data.get(kBias),
            data.get<float>(kAlphas), data.get<float>(kXScale),  data.get(kInputCount + kY)};
}

[[maybe_unused]] const bool kRegistered = cpu::register_kernel<LinearProblem, cpu::LinearTensors>(
    "W8a8Linear", {check_arguments, tensors_of, cpu::linear_scratch_bytes, cpu::run_linear});

}  // namespace
}  // namespace aa::w8a8_linear
