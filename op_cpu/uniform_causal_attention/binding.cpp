#include "op_cpu/common/binding.h"
#include "op_cpu/uniform_causal_attention/running_mean.h"
#include "op_host/uniform_causal_attention/host.h"

namespace aa::uniform_causal_attention {
namespace {

cpu::RunningMeanTensors tensors_of(const cpu::Pointers& data) {
    return {data.get<char>(kFeatures),          data.get<char>(kState),
            data.get<int32_t>(kStep),           data.get<int32_t>(kSelectedBeams),
            data.get<char>(kInputCount + kOut), data.get<char>(kInputCount + kNewState)};
}

[[maybe_unused]] const bool kRegistered = cpu::register_kernel<RunningMeanProblem, cpu::RunningMeanTensors>(
    "UniformCausalAttention", {check_arguments, tensors_of, cpu::running_mean_scratch_bytes, cpu::run_running_mean});

}  // namespace
}  // namespace aa::uniform_causal_attention
