// Flash attention with both products in int8 and the softmax in fp32.
#include "cube_core.h"
#include "kernel_operator.h"
#include "vector_core.h"

extern "C" __global__ __aicore__ void int8_flash_attention(GM_ADDR query, GM_ADDR key, GM_ADDR value,
                                                           GM_ADDR query_scale, GM_ADDR key_scale, GM_ADDR value_scale,
                                                           GM_ADDR attn_mask, GM_ADDR actual_seq_lengths_query,
                                                           GM_ADDR actual_seq_lengths_kv, GM_ADDR block_table,
                                                           GM_ADDR sparse_indices, GM_ADDR out, GM_ADDR lse,
                                                           GM_ADDR workspace, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    REGISTER_TILING_DEFAULT(Int8FlashAttentionTiling);
    GET_TILING_DATA(tiling_data, tiling);
    AscendC::InitSocState();

    const aa::attention::Arguments arguments{query,
                                             key,
                                             value,
                                             query_scale,
                                             key_scale,
                                             value_scale,
                                             attn_mask,
                                             actual_seq_lengths_query,
                                             actual_seq_lengths_kv,
                                             block_table,
                                             sparse_indices,
                                             out,
                                             lse,
                                             AscendC::GetUserWorkspace(workspace),
                                             tiling_data};
    if ASCEND_IS_AIC {
        aa::attention::CubeCore(arguments).run();
    } else {
        aa::attention::VectorCore(arguments).run();
    }
    AscendC::PipeBarrier<PIPE_ALL>();
}
