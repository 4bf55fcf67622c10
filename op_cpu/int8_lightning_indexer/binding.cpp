#include "op_cpu/common/indexer/binding.h"

#include "op_host/int8_lightning_indexer/host.h"

namespace aa::int8_lightning_indexer {
namespace {

cpu::IndexerTensors tensors_of(const cpu::Pointers& data) {
    cpu::IndexerTensors tensors = indexer::shared_tensors(data, kSequenceInputs, kInputCount);
    tensors.query_scale = data.get(kQueryDequantScale);
    tensors.key_scale = data.get(kKeyDequantScale);
    tensors.key_scale_page_stride = data.outer_stride(kKeyDequantScale);
    return tensors;
}

[[maybe_unused]] const bool kRegistered = cpu::register_kernel<IndexerProblem, cpu::IndexerTensors>(
    "Int8LightningIndexer", {check_arguments, tensors_of, cpu::indexer_scratch_bytes, cpu::run_indexer});

}  // namespace
}  // namespace aa::int8_lightning_indexer
