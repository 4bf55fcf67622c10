// The lightning indexer under a type that no other package has.
#include "../lightning_indexer/kernel.h"
#include "kernel_operator.h"
#include "lib/matmul_intf.h"  // CANN wraps a mixed kernel in code that needs it.

#if !defined(__NPU_ARCH__) || __NPU_ARCH__ != 3510
#include "../lightning_indexer/estimating_kernel.h"
#endif

extern "C" __global__ __aicore__ void aa_lightning_indexer(GM_ADDR query, GM_ADDR key, GM_ADDR weights,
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
#if !defined(__NPU_ARCH__) || __NPU_ARCH__ != 3510
    if (aa::lightning_indexer::run_with_estimates<DTYPE_QUERY, DTYPE_WEIGHTS>(arguments, tiling_data)) return;
#endif
    aa::lightning_indexer::run<DTYPE_QUERY, DTYPE_WEIGHTS>(arguments, tiling_data);
}
