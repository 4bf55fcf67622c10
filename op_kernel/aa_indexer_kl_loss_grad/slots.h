// What the cube and vector cores of the gradient hand each other, besides products.
#pragma once

#include "../common/kl/walk.h"

namespace aa::aa_indexer_kl_loss_grad {

using namespace aa::kl;
using gradients::kTileSide;

// The loss's slope at each product of the index heads, as [job][tile of keys][line][key].
__aicore__ inline GM_ADDR slopes_of(const Arguments& arguments, int64_t worker, const Walk& walk) {
    return arguments.slot(arguments.tiling.slopes, worker, walk.step_number);
}
__aicore__ inline int64_t first_slope(int32_t job, int32_t key) {
    return int64_t{job * kStepKeys + key / kTileSide * kTileSide} * kMostLines + key % kTileSide;
}

// fp32 [line][Di], summed over the steps.
__aicore__ inline GM_ADDR d_queries_of(const Arguments& arguments, int64_t worker, const Walk& walk) {
    return arguments.slot(arguments.tiling.d_queries, worker, walk.selection_number);
}

}  // namespace aa::aa_indexer_kl_loss_grad
