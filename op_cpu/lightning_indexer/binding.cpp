#include "op_cpu/common/indexer/binding.h"
#include "op_host/lightning_indexer/host.h"

namespace aa::lightning_indexer {
namespace {

cpu::IndexerTensors tensors_of(const cpu::Pointers& data) {
    cpu::IndexerTensors tensors = shared_tensors(data, kSequenceInputs, kInputCount);
    tensors.values = data.get(kInputCount + kSparseValues);
    return tensors;
}

constexpr cpu::HostKernel<IndexerProblem, cpu::IndexerTensors> kKernel = {check_arguments, tensors_of,
                                                                          cpu::indexer_scratch_bytes, cpu::run_indexer};

[[maybe_unused]] const bool kRegistered =
    cpu::register_kernel("LightningIndexer", kKernel) && cpu::register_kernel("AaLightningIndexer", kKernel);

}  // namespace
}  // namespace aa::lightning_indexer
