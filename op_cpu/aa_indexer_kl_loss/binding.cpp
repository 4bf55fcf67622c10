#include "op_cpu/common/kl/binding.h"

#include "op_cpu/aa_indexer_kl_loss/loss.h"
#include "op_host/aa_indexer_kl_loss/host.h"

namespace aa::aa_indexer_kl_loss {
namespace {

cpu::KlLossTensors tensors_of(const cpu::Pointers& data) {
    return {kl::inputs_of(data, kSparseIndices),
            data.get<float>(kSoftmaxLse),
            data.get<float>(kSinks),
            data.get<float>(kInputCount + kLoss),
            data.get<float>(kInputCount + kTargetSum),
            data.get<float>(kInputCount + kIndexLse),
            data.get<float>(kInputCount + kTarget),
            data.get<float>(kInputCount + kAttentionLse)};
}

[[maybe_unused]] const bool kRegistered = cpu::register_kernel<KlProblem, cpu::KlLossTensors>(
    "AaIndexerKlLoss", {check_arguments, tensors_of, cpu::kl_loss_scratch_bytes, cpu::run_kl_loss});

}  // namespace
}  // namespace aa::aa_indexer_kl_loss
