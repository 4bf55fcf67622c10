// The cube cores multiply queries and keys, and the vector cores turn the products into each row's loss.
#include "../common/kl/scorer.h"
#include "kernel_operator.h"
#include "lib/matmul_intf.h"  // CANN wraps a mixed kernel in code that needs it.
#include "vector_core.h"

namespace aa::aa_indexer_kl_loss {

template <typename T>
__aicore__ inline void multiply_all(const Arguments& arguments) {
    Scorer<T> scorer(arguments);
    for (Walk walk(arguments, AscendC::GetBlockIdx(), false); walk.active; walk.advance()) {
        Gathered::await();
        for (int32_t side = 0; side < kVectorsPerCube; ++side) scorer.score(walk, side);
        Multiplied::post();
    }
    scorer.finish();
}

}  // namespace aa::aa_indexer_kl_loss

extern "C" __global__ __aicore__ void aa_indexer_kl_loss(
    GM_ADDR index_query, GM_ADDR index_key, GM_ADDR weights, GM_ADDR query, GM_ADDR key, GM_ADDR sparse_indices,
    GM_ADDR actual_seq_lengths_query, GM_ADDR actual_seq_lengths_kv, GM_ADDR query_rope, GM_ADDR key_rope,
    GM_ADDR softmax_lse, GM_ADDR sinks, GM_ADDR loss, GM_ADDR target_sum, GM_ADDR index_lse, GM_ADDR target,
    GM_ADDR attention_lse, GM_ADDR workspace, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    REGISTER_TILING_DEFAULT(KlTiling);
    GET_TILING_DATA(tiling_data, tiling);
    AscendC::InitSocState();

    namespace own = aa::aa_indexer_kl_loss;
    GM_ADDR scratch = AscendC::GetUserWorkspace(workspace);
    const aa::kl::Arguments arguments{
        index_query,           index_key,  weights,  query,   key,        sparse_indices, actual_seq_lengths_query,
        actual_seq_lengths_kv, query_rope, key_rope, scratch, tiling_data};
    if ASCEND_IS_AIC {
        if (tiling_data.problem.element == aa::Element::kBf16) {
            own::multiply_all<bfloat16_t>(arguments);
        } else {
            own::multiply_all<half>(arguments);
        }
    } else {
        const own::Tensors tensors{softmax_lse, sinks, loss, target_sum, index_lse, target, attention_lse};
        own::LossCore(arguments, tensors).run();
    }
    AscendC::PipeBarrier<PIPE_ALL>();
}
