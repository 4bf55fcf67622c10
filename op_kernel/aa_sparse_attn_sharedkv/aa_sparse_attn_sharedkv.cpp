// One softmax over a window of raw tokens, compressed entries and sinks.
#include "../common/indexed/kernel.h"
#include "kernel_operator.h"
#include "lib/matmul_intf.h"  // CANN wraps a mixed kernel in code that needs it.

extern "C" __global__ __aicore__ void aa_sparse_attn_sharedkv(GM_ADDR q, GM_ADDR ori_kv, GM_ADDR cmp_kv,
                                                              GM_ADDR ori_sparse_indices, GM_ADDR cmp_sparse_indices,
                                                              GM_ADDR ori_block_table, GM_ADDR cmp_block_table,
                                                              GM_ADDR cu_seqlens_q, GM_ADDR seqused_q,
                                                              GM_ADDR seqused_kv, GM_ADDR sinks, GM_ADDR out,
                                                              GM_ADDR softmax_lse, GM_ADDR workspace, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    REGISTER_TILING_DEFAULT(IndexedTiling);
    GET_TILING_DATA(tiling_data, tiling);
    AscendC::InitSocState();

    using namespace aa::indexed;
    const aa::IndexedProblem& problem = tiling_data.problem;
    // cu_seqlens_q starts with a 0, which the other operators' running totals lack.
    GM_ADDR query_lengths =
        problem.sequences.query_layout == aa::Layout::kTnd ? cu_seqlens_q + sizeof(int32_t) : seqused_q;
    GM_ADDR indices = problem.sparse_count == aa::kNotListed ? cmp_sparse_indices : ori_sparse_indices;
    const Plan plan{query_lengths,
                    seqused_kv,
                    ori_block_table,
                    indices,
                    out,
                    AscendC::GetUserWorkspace(workspace),
                    tiling_data.core,
                    tiling_data.gathers != 0,
                    &problem.joined,
                    cmp_block_table,
                    tiling_data.deals != 0};
    const Arguments arguments{q,     ori_kv,      ori_kv,  nullptr, nullptr,    cmp_kv,
                              sinks, softmax_lse, nullptr, plan,    tiling_data};
    if (problem.element == aa::Element::kHalf) {
        attend_to_joined_keys<half, Copier>(arguments);
#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
    } else if (problem.packed.element != aa::Element::kAbsent) {
        attend_to_joined_keys<bfloat16_t, Unpacker<bfloat16_t>>(arguments);
#endif
    } else {
        attend_to_joined_keys<bfloat16_t, Copier>(arguments);
    }
    AscendC::PipeBarrier<PIPE_ALL>();
}
