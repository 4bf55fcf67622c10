#include "op_cpu/common/binding.h"
#include "op_cpu/lightning_indexer/indexer.h"
#include "op_host/lightning_indexer/host.h"

namespace aa::indexer {
namespace {

cpu::IndexerTensors tensors_of(const cpu::Pointers& data) {
    return {data.get(kQuery),
            data.get(kKey),
            data.get(kWeights),
            data.get<int32_t>(kQueryLengths),
            data.get<int32_t>(kKeyLengths),
            data.get<int32_t>(kBlockTable),
            data.outer_stride(kKey),
            data.get<int32_t>(kInputCount + kIndices),
            data.get(kInputCount + kValues)};
}

bool values_are_valid(const IndexerProblem& problem, const cpu::IndexerTensors& tensors) {
    return check_sequence_values(kKeyNames, problem.sequences, tensors.query_lengths, tensors.key_lengths,
                                 tensors.block_table);
}

[[maybe_unused]] const bool kRegistered = cpu::register_kernel<IndexerProblem, cpu::IndexerTensors>(
    "LightningIndexer", {check_arguments, tensors_of, values_are_valid, cpu::indexer_scratch_bytes, cpu::run_indexer});

}  // namespace
}  // namespace aa::indexer
