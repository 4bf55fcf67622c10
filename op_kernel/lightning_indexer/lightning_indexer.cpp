// The lightning indexer: each query row's top-k keys by sum over heads of weight * relu(query . key).
#include "../common/indexer/vector_core.h"
#include "head_sum.h"
#include "kernel_operator.h"
#include "lib/matmul_intf.h"  // CANN wraps a mixed kernel in code that needs it.

#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
#include "direct_cube_core.h"
#else
#include "cube_core.h"
#include "ring_chunks.h"
#endif

extern "C" __global__ __aicore__ void lightning_indexer(GM_ADDR query, GM_ADDR key, GM_ADDR weights,
                                                        GM_ADDR actual_seq_lengths_query,
                                                        GM_ADDR actual_seq_lengths_key, GM_ADDR block_table,
                                                        GM_ADDR sparse_indices, GM_ADDR sparse_values,
                                                        GM_ADDR workspace, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    REGISTER_TILING_DEFAULT(LightningIndexerTiling);
    GET_TILING_DATA(tiling_data, tiling);
    AscendC::InitSocState();

    const aa::indexer::Arguments arguments{query,
                                           key,
                                           weights,
                                           actual_seq_lengths_query,
                                           actual_seq_lengths_key,
                                           block_table,
                                           sparse_indices,
                                           sparse_values,
                                           AscendC::GetUserWorkspace(workspace),
                                           tiling_data.indexer};
#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
    using Scorer = aa::lightning_indexer::HeadSum<DTYPE_WEIGHTS, aa::lightning_indexer::DirectChunks>;
    if ASCEND_IS_AIC {
        aa::lightning_indexer::DirectCubeCore<DTYPE_QUERY>(arguments, tiling_data.head_sum).run();
    }
#else
    using Scorer = aa::lightning_indexer::HeadSum<DTYPE_WEIGHTS, aa::lightning_indexer::RingChunks>;
    if ASCEND_IS_AIC {
        aa::lightning_indexer::CubeCore<DTYPE_QUERY>(arguments).run();
    }
#endif
    if ASCEND_IS_AIV {
        Scorer scorer(arguments, tiling_data.head_sum);
        aa::indexer::VectorCore<DTYPE_QUERY, Scorer>(arguments, arguments.shares(), scorer).run();
    }
    AscendC::PipeBarrier<PIPE_ALL>();
}
