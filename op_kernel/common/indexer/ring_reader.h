// A vector core's end of the ring in the workspace.
#pragma once

#include "arguments.h"

namespace aa::indexer {

class RingReader {
public:
    __aicore__ inline explicit RingReader(const Arguments& arguments)
        : arguments_(arguments), ring_(arguments.tiling.ring_depth) {}

    // Every round has one of each, with or without a step between.
    __aicore__ inline void await_cube() {
        // The 910B's whole core waits here.
        slot_ = ring_.begin_use();
    }
    __aicore__ inline void release_cube() {
        // The flag follows the loads.
        ring_.end_use();
    }

    __aicore__ inline GlobalTensor<float> slot() const { return arguments_.ring_slot(AscendC::GetBlockIdx(), slot_); }

private:
    const Arguments& arguments_;
    CubeToVectorRing ring_;
    int32_t slot_ = 0;
};

}  // namespace aa::indexer
