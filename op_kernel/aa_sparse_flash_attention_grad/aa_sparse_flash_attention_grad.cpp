// The gradients of attention over the keys that each row lists.
#include "../common/attention_grad/kernel.h"
#include "kernel_operator.h"
#include "lib/matmul_intf.h"  // CANN wraps a mixed kernel in code that needs it.

extern "C" __global__ __aicore__ void aa_sparse_flash_attention_grad(
    GM_ADDR query, GM_ADDR key, GM_ADDR sparse_indices, GM_ADDR out_grad, GM_ADDR out, GM_ADDR softmax_lse,
    GM_ADDR lse_grad, GM_ADDR value, GM_ADDR query_rope, GM_ADDR key_rope, GM_ADDR actual_seq_lengths_query,
    GM_ADDR actual_seq_lengths_kv, GM_ADDR query_grad, GM_ADDR key_grad, GM_ADDR value_grad, GM_ADDR query_rope_grad,
    GM_ADDR key_rope_grad, GM_ADDR delta, GM_ADDR workspace, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    REGISTER_TILING_DEFAULT(AttentionGradTiling);
    GET_TILING_DATA(tiling_data, tiling);
    AscendC::InitSocState();

    using namespace aa::attention_grad;
    const Operands inputs{query, query_rope, key, key_rope, value, nullptr};
    const Operands grads{query_grad, query_rope_grad, key_grad, key_rope_grad, value_grad, nullptr};
    differentiate({inputs, grads, sparse_indices, actual_seq_lengths_query, actual_seq_lengths_kv, out, out_grad,
                   softmax_lse, lse_grad, delta, AscendC::GetUserWorkspace(workspace), tiling_data});
}
