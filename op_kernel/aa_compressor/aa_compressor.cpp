// The cube cores project the tokens, round by round. One round behind, the vector cores pool them into entries.
#include "cube_core.h"
#include "kernel_operator.h"
#include "lib/matmul_intf.h"  // CANN wraps a mixed kernel in code that needs it.
#include "vector_core.h"

// The second output is the input state_cache again.
extern "C" __global__ __aicore__ void aa_compressor(GM_ADDR x, GM_ADDR wkv, GM_ADDR wgate, GM_ADDR state_cache,
                                                    GM_ADDR ape, GM_ADDR norm_weight, GM_ADDR rope_sin,
                                                    GM_ADDR rope_cos, GM_ADDR state_block_table, GM_ADDR cu_seqlens,
                                                    GM_ADDR seqused, GM_ADDR start_pos, GM_ADDR cmp_kv,
                                                    [[maybe_unused]] GM_ADDR state_cache_out, GM_ADDR workspace,
                                                    GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    REGISTER_TILING_DEFAULT(AaCompressorTiling);
    GET_TILING_DATA(tiling_data, tiling);
    AscendC::InitSocState();

    GM_ADDR scratch = AscendC::GetUserWorkspace(workspace);
    const aa::aa_compressor::Arguments arguments{x,           wkv,       wgate,    state_cache,       ape,
                                                 norm_weight, rope_sin,  rope_cos, state_block_table, cu_seqlens,
                                                 seqused,     start_pos, cmp_kv,   scratch,           tiling_data};
    if ASCEND_IS_AIC {
        if (tiling_data.problem.element == aa::Element::kBf16) {
            aa::aa_compressor::CubeCore<bfloat16_t>(arguments).run();
        } else {
            aa::aa_compressor::CubeCore<half>(arguments).run();
        }
    } else {
        aa::aa_compressor::VectorCore(arguments).run();
    }
    AscendC::PipeBarrier<PIPE_ALL>();
}
