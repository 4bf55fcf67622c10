// The kernel's arguments, and where things lie in them.
#pragma once

#include "../common/schedule.h"
#include "lightning_indexer_tiling.h"

namespace aa::indexer {

struct Arguments {
    GM_ADDR query;
    GM_ADDR key;
    GM_ADDR weights;
    GM_ADDR query_lengths;
    GM_ADDR key_lengths;
    GM_ADDR block_table;
    GM_ADDR indices;
    GM_ADDR values;
    GM_ADDR workspace;
    const LightningIndexerTiling& tiling;

    __aicore__ inline RequestCursor requests() const { return {tiling.work, query_lengths, key_lengths}; }

    // Products of one step: [rows x heads][kKeyTile].
    __aicore__ inline GlobalTensor<float> ring_slot(int64_t worker, int32_t slot) const {
        return global_tensor<float>(workspace)[(worker * tiling.ring_depth + slot) * tiling.slot_floats];
    }
};

}  // namespace aa::indexer
