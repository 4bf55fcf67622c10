#include "op_cpu/common/binding.h"
#include "op_cpu/int8_flash_attention/attention.h"
#include "op_host/int8_flash_attention/host.h"

namespace aa::int8_flash_attention {
namespace {

cpu::AttentionTensors tensors_of(const cpu::Pointers& data) {
    return {data.get<char>(kQuery),
            data.get<int8_t>(kKey),
            data.get<int8_t>(kValue),
            data.get<float>(kQueryScale),
            data.get<float>(kKeyScale),
            data.get<float>(kValueScale),
            data.get(kAttnMask),
            data.get<int32_t>(kActualSeqLengthsQuery),
            data.get<int32_t>(kActualSeqLengthsKv),
            data.get<int32_t>(kBlockTable),
            data.get<int32_t>(kSparseIndices),
            data.get<float>(kKeyChannelScale),
            data.get<float>(kValueChannelScale),
            data.get(kInputCount + kOut),
            data.get<float>(kInputCount + kLse)};
}

[[maybe_unused]] const bool kRegistered = cpu::register_kernel<AttentionProblem, cpu::AttentionTensors>(
    "Int8FlashAttention", {check_arguments, tensors_of, cpu::attention_scratch_bytes, cpu::run_attention});

}  // namespace
}  // namespace aa::int8_flash_attention
