#include "op_cpu/common/kl/binding.h"

#include "op_cpu/aa_indexer_kl_loss_grad/gradients.h"
#include "op_host/aa_indexer_kl_loss_grad/host.h"

namespace aa::aa_indexer_kl_loss_grad {
namespace {

cpu::KlGradTensors tensors_of(const cpu::Pointers& data) {
    return {kl::inputs_of(data, kSparseIndices),
            data.get<float>(kDLoss),
            data.get<float>(kTargetSum),
            data.get<float>(kIndexLse),
            data.get<float>(kTarget),
            data.get<float>(kAttentionLse),
            data.get<char>(kInputCount + kDIndexQuery),
            data.get<char>(kInputCount + kDIndexKey),
            data.get<float>(kInputCount + kDWeights)};
}

[[maybe_unused]] const bool kRegistered = cpu::register_kernel<KlProblem, cpu::KlGradTensors>(
    "AaIndexerKlLossGrad", {check_arguments, tensors_of, cpu::kl_grad_scratch_bytes, cpu::run_kl_grad});

}  // namespace
}  // namespace aa::aa_indexer_kl_loss_grad
