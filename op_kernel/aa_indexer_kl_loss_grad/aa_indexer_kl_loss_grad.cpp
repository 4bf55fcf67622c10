// The indexer's scores are worked out again, and so is attention's target unless the keys are listed.
#include "cube_core.h"
#include "kernel_operator.h"
#include "lib/matmul_intf.h"  // CANN wraps a mixed kernel in code that needs it.
#include "vector_core.h"

extern "C" __global__ __aicore__ void aa_indexer_kl_loss_grad(
    GM_ADDR index_query, GM_ADDR index_key, GM_ADDR weights, GM_ADDR query, GM_ADDR key, GM_ADDR d_loss,
    GM_ADDR target_sum, GM_ADDR index_lse, GM_ADDR target, GM_ADDR attention_lse, GM_ADDR sparse_indices,
    GM_ADDR actual_seq_lengths_query, GM_ADDR actual_seq_lengths_kv, GM_ADDR query_rope, GM_ADDR key_rope,
    GM_ADDR d_index_query, GM_ADDR d_index_key, GM_ADDR d_weights, GM_ADDR workspace, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    REGISTER_TILING_DEFAULT(KlTiling);
    GET_TILING_DATA(tiling_data, tiling);
    AscendC::InitSocState();

    namespace own = aa::aa_indexer_kl_loss_grad;
    GM_ADDR scratch = AscendC::GetUserWorkspace(workspace);
    const aa::kl::Arguments arguments{
        index_query,           index_key,  weights,  query,   key,        sparse_indices, actual_seq_lengths_query,
        actual_seq_lengths_kv, query_rope, key_rope, scratch, tiling_data};
    if ASCEND_IS_AIC {
        if (tiling_data.problem.element == aa::Element::kBf16) {
            own::CubeCore<bfloat16_t>(arguments).run();
        } else {
            own::CubeCore<half>(arguments).run();
        }
    } else {
        const own::Tensors tensors{d_loss,        target_sum,    index_lse,   target,
                                   attention_lse, d_index_query, d_index_key, d_weights};
        own::GradientCore(arguments, tensors).run();
    }
    AscendC::PipeBarrier<PIPE_ALL>();
}
