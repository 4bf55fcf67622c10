// Flash attention in fp16 or bf16 over the keys that each row lists.
#include "../common/flash/vector_core.h"
#include "ending.h"
#include "kernel_operator.h"
#include "lib/matmul_intf.h"  // CANN wraps a mixed kernel in code that needs it.
#include "operands.h"
#include "softmax.h"

namespace aa::indexed_flash_attention {

template <typename T>
__aicore__ inline void attend(const Arguments& arguments) {
    if ASCEND_IS_AIC {
        CubeCore<T, T, Operands<T>>(arguments.plan, Operands<T>(arguments)).run();
    } else {
        VectorCore<T, Softmax, Ending>(arguments).run();
    }
}

}  // namespace aa::indexed_flash_attention

extern "C" __global__ __aicore__ void indexed_flash_attention(
    GM_ADDR query, GM_ADDR key, GM_ADDR value, GM_ADDR sparse_indices, GM_ADDR block_table,
    GM_ADDR actual_seq_lengths_query, GM_ADDR actual_seq_lengths_kv, GM_ADDR query_rope, GM_ADDR key_rope,
    GM_ADDR sinks, GM_ADDR attention_out, GM_ADDR softmax_max, GM_ADDR softmax_sum, GM_ADDR workspace, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    REGISTER_TILING_DEFAULT(IndexedFlashAttentionTiling);
    GET_TILING_DATA(tiling_data, tiling);
    AscendC::InitSocState();

    using namespace aa::indexed_flash_attention;
    const Plan plan{actual_seq_lengths_query, actual_seq_lengths_kv, block_table,
                    sparse_indices,           attention_out,         AscendC::GetUserWorkspace(workspace),
                    tiling_data.core};
    const Arguments arguments{query, key,         value,       query_rope, key_rope,
                              sinks, softmax_max, softmax_sum, plan,       tiling_data};
    if (tiling_data.problem.element == aa::Element::kHalf) {
        attend<half>(arguments);
    } else {
        attend<bfloat16_t>(arguments);
    }
    AscendC::PipeBarrier<PIPE_ALL>();
}
