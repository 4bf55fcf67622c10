// What stands behind every generated aclnn function: the OpDef's checks and tiling, then its kernel on the simulator.
#pragma once

#include <vector>

#include "card.h"
#include "tensor.h"

namespace ascendsim::card {

struct CustomOperator {
    const char* library;
    const char* type;
    const char* kernel;
    std::vector<size_t> variant_tensors;  // Those whose dtypes choose the kernel's binary.
};

// `tensors` holds the inputs, null if absent, and then the outputs.
ASCENDSIM_EXPORT Status plan_custom(const CustomOperator& called, const std::vector<const Tensor*>& tensors,
                                    const std::vector<AscendSimAttribute>& attributes, uint64_t* workspace_bytes,
                                    Plan** made);

}  // namespace ascendsim::card
