// Flash attention with 16-bit queries, over keys that are listed, packed or joined from two caches.
#pragma once

#include "../flash/vector_core.h"
#include "copier.h"
#include "ending.h"
#include "groups.h"
#include "operands.h"
#include "softmax.h"
#include "unpacker.h"

namespace aa::indexed {

template <typename T, typename Mover, bool kJoins>
__aicore__ inline void attend(const Arguments& arguments, const Shares& shares, const Rounds& rounds, bool is_first) {
    if ASCEND_IS_AIC {
        CubeCore<T, T, Operands<T, kJoins>>(arguments.plan, Operands<T, kJoins>(arguments)).run(rounds);
    } else {
        VectorCore<T, Softmax<Mover, kJoins>, Ending<kJoins>>(arguments, shares).run(rounds, is_first);
    }
}

template <typename T, typename Mover>
__aicore__ inline void attend_to_joined_keys(const Arguments& arguments) {
    const Shares shares = arguments.plan.shares();
    attend<T, Mover, true>(arguments, shares, {arguments.plan.requests(), shares, cube_index()}, true);
}

template <typename T, typename Mover>
__aicore__ inline void attend_to_lists(const Arguments& by_row, const SparseTiling& tiling) {
    for (Groups groups(by_row, tiling); groups.next();) {
        const Arguments arguments = groups.arguments();
        const Shares shares = groups.shares(arguments.plan);
        attend<T, Mover, false>(arguments, shares, groups.rounds(shares), groups.is_first());
    }
}

}  // namespace aa::indexed
