#include "op_cpu/lightning_indexer/binding.h"

namespace aa::indexer {
namespace {

cpu::IndexerTensors tensors_of(const cpu::Pointers& data) {
    cpu::IndexerTensors tensors = shared_tensors(data, kQueryLengths);
    tensors.values = data.get(kInputCount + kValues);
    return tensors;
}

[[maybe_unused]] const bool kRegistered = cpu::register_kernel<IndexerProblem, cpu::IndexerTensors>(
    "LightningIndexer", {check_arguments, tensors_of, values_are_valid, cpu::indexer_scratch_bytes, cpu::run_indexer});

}  // namespace
}  // namespace aa::indexer
