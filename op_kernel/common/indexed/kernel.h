// Flash attention with 16-bit queries, over keys that are listed, packed or joined from two caches.
#pragma once

#include "../flash/vector_core.h"
#include "copier.h"
#include "ending.h"
#include "operands.h"
#include "softmax.h"
#include "unpacker.h"

namespace aa::indexed {

template <typename T, typename Mover, bool kJoins>
__aicore__ inline void attend(const Arguments& arguments) {
    if ASCEND_IS_AIC {
        CubeCore<T, T, Operands<T, kJoins>>(arguments.plan, Operands<T, kJoins>(arguments)).run();
    } else {
        VectorCore<T, Softmax<Mover, kJoins>, Ending<kJoins>>(arguments).run();
    }
}

}  // namespace aa::indexed
