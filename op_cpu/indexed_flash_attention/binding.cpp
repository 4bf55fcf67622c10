#include "op_cpu/common/binding.h"
#include "op_cpu/common/indexed/attention.h"
#include "op_host/indexed_flash_attention/host.h"

namespace aa::indexed_flash_attention {
namespace {

cpu::IndexedTensors tensors_of(const cpu::Pointers& data) {
    return {data.get<char>(kQuery),
            data.get<char>(kKey),
            data.get<char>(kValue),
            data.get<int32_t>(kSparseIndices),
            data.get<int32_t>(kBlockTable),
            data.get<int32_t>(kActualSeqLengthsQuery),
            data.get<int32_t>(kActualSeqLengthsKv),
            data.get<char>(kQueryRope),
            data.get<char>(kKeyRope),
            data.get<float>(kSinks),
            data.get<char>(kInputCount + kAttentionOut),
            data.get<float>(kInputCount + kSoftmaxMax),
            data.get<float>(kInputCount + kSoftmaxSum)};
}

[[maybe_unused]] const bool kRegistered = cpu::register_kernel<IndexedProblem, cpu::IndexedTensors>(
    "IndexedFlashAttention", {check_arguments, tensors_of, cpu::indexed_scratch_bytes, cpu::run_indexed});

}  // namespace
}  // namespace aa::indexed_flash_attention
