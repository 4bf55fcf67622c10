#include "op_cpu/common/binding.h"
#include "op_cpu/common/indexed/attention.h"
#include "op_host/aa_kv_quant_sparse_flash_attention/host.h"

namespace aa::aa_kv_quant_sparse_flash_attention {
namespace {

cpu::IndexedTensors tensors_of(const cpu::Pointers& data) {
    cpu::IndexedTensors tensors{};
    tensors.query = data.get<char>(kQuery);
    tensors.key = tensors.value = data.get<char>(kKey);
    tensors.sparse_indices = data.get<int32_t>(kSparseIndices);
    tensors.block_table = data.get<int32_t>(kBlockTable);
    tensors.query_lengths = data.get<int32_t>(kActualSeqLengthsQuery);
    tensors.key_lengths = data.get<int32_t>(kActualSeqLengthsKv);
    tensors.sinks = data.get<float>(kSinks);
    tensors.out = data.get<char>(kInputCount + kAttentionOut);
    tensors.softmax_max = data.get<float>(kInputCount + kSoftmaxMax);
    tensors.softmax_sum = data.get<float>(kInputCount + kSoftmaxSum);
    return tensors;
}

[[maybe_unused]] const bool kRegistered = cpu::register_kernel<IndexedProblem, cpu::IndexedTensors>(
    "AaKvQuantSparseFlashAttention", {check_arguments, tensors_of, cpu::indexed_scratch_bytes, cpu::run_indexed});

}  // namespace
}  // namespace aa::aa_kv_quant_sparse_flash_attention
