// The backward pass of attention over listed or joined keys.
#pragma once

#include "cube_core.h"
#include "vector_core.h"

namespace aa::attention_grad {

__aicore__ inline void differentiate(const Arguments& arguments) {
    if ASCEND_IS_AIC {
        if (arguments.tiling.problem.forward.element == Element::kHalf) {
            CubeCore<half>(arguments).run();
        } else {
            CubeCore<bfloat16_t>(arguments).run();
        }
    } else {
        VectorCore(arguments).run();
    }
    AscendC::PipeBarrier<PIPE_ALL>();
}

}  // namespace aa::attention_grad
