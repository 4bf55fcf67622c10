// Absorbed MLA over the packed rows that each query row lists.
#include "../common/indexed/kernel.h"
#include "kernel_operator.h"
#include "lib/matmul_intf.h"  // CANN wraps a mixed kernel in code that needs it.

extern "C" __global__ __aicore__ void aa_kv_quant_sparse_flash_attention(
    GM_ADDR query, GM_ADDR key, GM_ADDR sparse_indices, GM_ADDR block_table, GM_ADDR actual_seq_lengths_query,
    GM_ADDR actual_seq_lengths_kv, GM_ADDR sinks, GM_ADDR attention_out, GM_ADDR softmax_max, GM_ADDR softmax_sum,
    GM_ADDR workspace, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    REGISTER_TILING_DEFAULT(SparseTiling);
    GET_TILING_DATA(tiling_data, tiling);
    AscendC::InitSocState();

    using namespace aa::indexed;
    const Plan plan{actual_seq_lengths_query,
                    actual_seq_lengths_kv,
                    block_table,
                    sparse_indices,
                    attention_out,
                    AscendC::GetUserWorkspace(workspace),
                    tiling_data.by_row.core,
                    true};
    const Arguments arguments{query, key,         key,         nullptr, nullptr,           nullptr,
                              sinks, softmax_max, softmax_sum, plan,    tiling_data.by_row};
    if (tiling_data.by_row.problem.element == aa::Element::kHalf) {
        attend_to_lists<half, Unpacker<half>>(arguments, tiling_data);
    } else {
        attend_to_lists<bfloat16_t, Unpacker<bfloat16_t>>(arguments, tiling_data);
    }
    AscendC::PipeBarrier<PIPE_ALL>();
}
