// The gradients of one softmax over a window of raw tokens and compressed entries.
#include "../common/attention_grad/kernel.h"
#include "kernel_operator.h"
#include "lib/matmul_intf.h"  // CANN wraps a mixed kernel in code that needs it.

extern "C" __global__ __aicore__ void aa_sparse_attn_sharedkv_grad(
    GM_ADDR q, GM_ADDR ori_kv, GM_ADDR out_grad, GM_ADDR out, GM_ADDR softmax_lse, GM_ADDR lse_grad, GM_ADDR cmp_kv,
    GM_ADDR cmp_sparse_indices, GM_ADDR seqused_q, GM_ADDR seqused_kv, GM_ADDR q_grad, GM_ADDR ori_kv_grad,
    GM_ADDR cmp_kv_grad, GM_ADDR delta, GM_ADDR workspace, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    REGISTER_TILING_DEFAULT(AttentionGradTiling);
    GET_TILING_DATA(tiling_data, tiling);
    AscendC::InitSocState();

    using namespace aa::attention_grad;
    const Operands inputs{q, nullptr, ori_kv, nullptr, nullptr, cmp_kv};
    const Operands grads{q_grad, nullptr, ori_kv_grad, nullptr, nullptr, cmp_kv_grad};
    differentiate({inputs, grads, cmp_sparse_indices, seqused_q, seqused_kv, out, out_grad, softmax_lse, lse_grad,
                   delta, AscendC::GetUserWorkspace(workspace), tiling_data});
}
