// The lightning indexer: each query row's top-k keys by sum over heads of weight * relu(query . key).
#pragma once

#include "../common/indexer/vector_core.h"
#include "kernel_operator.h"

#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
#include "direct_cube_core.h"
#include "direct_scorer.h"
#else
#include "cube_core.h"
#include "ring_scorer.h"
#endif

namespace aa::lightning_indexer {

template <typename Query, typename Weight>
__aicore__ inline void run(const indexer::Arguments& arguments, const LightningIndexerTiling& tiling) {
#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
    using Scorer = DirectScorer<Weight>;
    if ASCEND_IS_AIC {
        DirectCubeCore<Query>(arguments, tiling.head_sum).run();
    }
#else
    using Scorer = RingScorer<Weight>;
    if ASCEND_IS_AIC {
        Rounds rounds(arguments.requests(), arguments.shares(), AscendC::GetBlockIdx());
        CubeCore<Query>(arguments).run(rounds, arguments);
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
