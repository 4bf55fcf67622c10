// The lightning indexer: each query row's top-k keys by sum over heads of weight * relu(query . key).
#pragma once

#include "../common/indexer/vector_core.h"
#include "head_sum.h"
#include "kernel_operator.h"

#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
#include "direct_cube_core.h"
#else
#include "cube_core.h"
#include "ring_chunks.h"
#endif

namespace aa::lightning_indexer {

template <typename Query, typename Weight>
__aicore__ inline void run(const indexer::Arguments& arguments, const LightningIndexerTiling& tiling) {
#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
    using Scorer = HeadSum<Weight, DirectChunks>;
    if ASCEND_IS_AIC {
        DirectCubeCore<Query>(arguments, tiling.head_sum).run();
    }
#else
    using Scorer = HeadSum<Weight, RingChunks>;
    if ASCEND_IS_AIC {
        CubeCore<Query>(arguments).run();
    }
#endif
    if ASCEND_IS_AIV {
        Scorer scorer(arguments, tiling.head_sum);
        const Shares shares = arguments.shares();
        indexer::VectorCore<Query, Scorer>(arguments, shares, scorer)
            .run({arguments.requests(), shares, AscendC::GetBlockIdx() / kVectorsPerCube});
    }
    AscendC::PipeBarrier<PIPE_ALL>();
}

}  // namespace aa::lightning_indexer
