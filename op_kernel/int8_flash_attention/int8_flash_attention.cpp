// Flash attention over int8 keys and values, with the softmax in fp32 and the probabilities in fp16.
#include "../common/flash/vector_core.h"
#include "ending.h"
#include "kernel_operator.h"
#include "lib/matmul_intf.h"  // CANN wraps a mixed kernel in code that needs it.
#include "operands.h"
#include "softmax.h"

extern "C" __global__ __aicore__ void int8_flash_attention(GM_ADDR query, GM_ADDR key, GM_ADDR value,
                                                           GM_ADDR query_scale, GM_ADDR key_scale, GM_ADDR value_scale,
                                                           GM_ADDR attn_mask, GM_ADDR actual_seq_lengths_query,
                                                           GM_ADDR actual_seq_lengths_kv, GM_ADDR block_table,
                                                           GM_ADDR sparse_indices, GM_ADDR key_channel_scale,
                                                           GM_ADDR value_channel_scale, GM_ADDR out, GM_ADDR lse,
                                                           GM_ADDR workspace, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    REGISTER_TILING_DEFAULT(Int8FlashAttentionTiling);
    GET_TILING_DATA(tiling_data, tiling);
    AscendC::InitSocState();

    using namespace aa::int8_flash_attention;
    const Plan plan{actual_seq_lengths_query,
                    actual_seq_lengths_kv,
                    block_table,
                    sparse_indices,
                    out,
                    AscendC::GetUserWorkspace(workspace),
                    tiling_data.core,
                    tiling_data.problem.sparse_count >= 0};
    const Arguments arguments{
        query,     key, value, query_scale, key_scale, value_scale, key_channel_scale, value_channel_scale,
        attn_mask, lse, plan,  tiling_data};
    const aa::Shares shares = plan.shares();
    const aa::Rounds rounds(plan.requests(), shares, cube_index());
    if ASCEND_IS_AIC {
        CubeCore<int8_t, half, Operands>(plan, Operands(arguments)).run(rounds);
    } else {
        VectorCore<half, Softmax, Ending>(arguments, shares).run(rounds);
    }
    AscendC::PipeBarrier<PIPE_ALL>();
}
