// The lightning indexer: each query row's top-k keys by sum over heads of weight * relu(query . key).
#include "cube_core.h"
#include "head_sum.h"
#include "kernel_operator.h"
#include "vector_core.h"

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
    if ASCEND_IS_AIC {
        aa::indexer::CubeCore<DTYPE_QUERY>(arguments).run();
    } else {
        using Scorer = aa::indexer::HeadSum<DTYPE_WEIGHTS>;
        Scorer scorer(arguments, tiling_data.head_sum);
        aa::indexer::VectorCore<DTYPE_QUERY, Scorer>(arguments, aa::share_out(arguments.requests()), scorer).run();
    }
    AscendC::PipeBarrier<PIPE_ALL>();
}
