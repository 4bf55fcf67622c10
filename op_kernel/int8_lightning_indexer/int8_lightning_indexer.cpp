// The lightning indexer on int8 or fp8 queries and keys, with a scale for each token and head.
#include "../common/indexer/vector_core.h"
#include "cube_core.h"
#include "kernel_operator.h"
#include "lib/matmul_intf.h"  // CANN wraps a mixed kernel in code that needs it.
#include "scorer.h"

extern "C" __global__ __aicore__ void int8_lightning_indexer(GM_ADDR query, GM_ADDR key, GM_ADDR weights,
                                                             GM_ADDR query_dequant_scale, GM_ADDR key_dequant_scale,
                                                             GM_ADDR actual_seq_lengths_query,
                                                             GM_ADDR actual_seq_lengths_key, GM_ADDR block_table,
                                                             GM_ADDR sparse_indices, GM_ADDR workspace,
                                                             GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    REGISTER_TILING_DEFAULT(Int8LightningIndexerTiling);
    GET_TILING_DATA(tiling_data, tiling);
    AscendC::InitSocState();

    using namespace aa::int8_lightning_indexer;
    const Arguments arguments{{query, key, weights, actual_seq_lengths_query, actual_seq_lengths_key, block_table,
                               sparse_indices, nullptr, AscendC::GetUserWorkspace(workspace), tiling_data.indexer},
                              query_dequant_scale,
                              key_dequant_scale,
                              tiling_data};
    const aa::Shares shares = arguments.shared.shares();
    if ASCEND_IS_AIC {
        run_cube_core(arguments, shares);
    } else {
        // Finding a core's first step walks all the blocks before it, so it is done once.
        const aa::Rounds rounds(arguments.shared.requests(), shares, AscendC::GetBlockIdx() / aa::kVectorsPerCube);
        Scorer scorer(arguments, rounds);
        aa::indexer::VectorCore<half, Scorer>(arguments.shared, shares, scorer).run(rounds);
    }
    AscendC::PipeBarrier<PIPE_ALL>();
}
