// What stands behind every generated aclnn function: the OpDef's checks and tiling, then its kernel on the simulator.
#pragma once

#include <vector>

#include "card.h"
#include "tensor.h"

namespace ascendsim::card {

struct CustomOperator {
    const char* library;
    const char* type;
};

// `tensors` holds the inputs, null if absent, and then the outputs.
ASCENDSIM_EXPORT Status plan_custom(const CustomOperator& called, const std::vector<const Tensor*>& tensors,
                                    const std::vector<OpRuntimeAttribute>& attributes, uint64_t* workspace_bytes,
                                    Plan** made);

}  // namespace ascendsim::card
