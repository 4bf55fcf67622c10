#include "op_cpu/common/binding.h"
#include "op_cpu/common/indexed/attention.h"
#include "op_host/aa_sparse_attn_sharedkv/host.h"

namespace aa::aa_sparse_attn_sharedkv {
namespace {

cpu::IndexedTensors tensors_of(const cpu::Pointers& data) {
    cpu::IndexedTensors tensors{};
    const auto* totals = data.get<int32_t>(kCuSeqlensQ);
    const auto* slots = data.get<int32_t>(kOriSparseIndices);
    tensors.query = data.get<char>(kQ);
    tensors.key = tensors.value = data.get<char>(kOriKv);
    tensors.sparse_indices = slots != nullptr ? slots : data.get<int32_t>(kCmpSparseIndices);
    tensors.block_table = data.get<int32_t>(kOriBlockTable);
    tensors.query_lengths = totals != nullptr ? totals + 1 : data.get<int32_t>(kSequsedQ);
    tensors.key_lengths = data.get<int32_t>(kSequsedKv);
    tensors.sinks = data.get<float>(kSinks);
    tensors.out = data.get<char>(kInputCount + kOut);
    tensors.softmax_max = data.get<float>(kInputCount + kSoftmaxLse);
    tensors.entries = data.get<char>(kCmpKv);
    tensors.entry_table = data.get<int32_t>(kCmpBlockTable);
    return tensors;
}

[[maybe_unused]] const bool kRegistered = cpu::register_kernel<IndexedProblem, cpu::IndexedTensors>(
    "AaSparseAttnSharedkv", {check_arguments, tensors_of, cpu::indexed_scratch_bytes, cpu::run_indexed});

}  // namespace
}  // namespace aa::aa_sparse_attn_sharedkv
