#include "op_cpu/common/binding.h"
#include "op_cpu/common/attention_grad/attention_grad.h"
#include "op_host/aa_sparse_attn_sharedkv_grad/host.h"

namespace aa::aa_sparse_attn_sharedkv_grad {
namespace {

cpu::AttentionGradTensors tensors_of(const cpu::Pointers& data) {
    cpu::AttentionGradTensors tensors{};
    tensors.inputs.query = data.get<char>(kQ);
    tensors.inputs.key = data.get<char>(kOriKv);
    tensors.inputs.entries = data.get<char>(kCmpKv);
    tensors.grads.query = data.get<char>(kInputCount + kQGrad);
    tensors.grads.key = data.get<char>(kInputCount + kOriKvGrad);
    tensors.grads.entries = data.get<char>(kInputCount + kCmpKvGrad);
    tensors.indices = data.get<int32_t>(kCmpSparseIndices);
    tensors.query_lengths = data.get<int32_t>(kSequsedQ);
    tensors.key_lengths = data.get<int32_t>(kSequsedKv);
    tensors.out_grad = data.get<char>(kOutGrad);
    tensors.out = data.get<char>(kOut);
    tensors.lse = data.get<float>(kSoftmaxLse);
    tensors.lse_grad = data.get<float>(kLseGrad);
    tensors.delta = data.get<float>(kInputCount + kDelta);
    return tensors;
}

[[maybe_unused]] const bool kRegistered = cpu::register_kernel<AttentionGradProblem, cpu::AttentionGradTensors>(
    "AaSparseAttnSharedkvGrad",
    {check_arguments, tensors_of, cpu::attention_grad_scratch_bytes, cpu::run_attention_grad});

}  // namespace
}  // namespace aa::aa_sparse_attn_sharedkv_grad
