#include "op_cpu/common/binding.h"
#include "op_cpu/common/attention_grad/attention_grad.h"
#include "op_host/aa_sparse_flash_attention_grad/host.h"

namespace aa::aa_sparse_flash_attention_grad {
namespace {

cpu::AttentionGradTensors tensors_of(const cpu::Pointers& data) {
    const auto input = [&](Input place) { return data.get<char>(place); };
    const auto output = [&](Output place) { return data.get<char>(kInputCount + place); };
    return {{input(kQuery), input(kQueryRope), input(kKey), input(kKeyRope), input(kValue), nullptr},
            {output(kQueryGrad), output(kQueryRopeGrad), output(kKeyGrad), output(kKeyRopeGrad), output(kValueGrad),
             nullptr},
            data.get<int32_t>(kSparseIndices),
            data.get<int32_t>(kActualSeqLengthsQuery),
            data.get<int32_t>(kActualSeqLengthsKv),
            input(kOutGrad),
            input(kOut),
            data.get<float>(kSoftmaxLse),
            data.get<float>(kLseGrad),
            data.get<float>(kInputCount + kDelta)};
}

[[maybe_unused]] const bool kRegistered = cpu::register_kernel<AttentionGradProblem, cpu::AttentionGradTensors>(
    "AaSparseFlashAttentionGrad",
    {check_arguments, tensors_of, cpu::attention_grad_scratch_bytes, cpu::run_attention_grad});

}  // namespace
}  // namespace aa::aa_sparse_flash_attention_grad
