// The few of CANN's own operators that C and C++ callers can reach: copies, casts, fills and clamp. They take no time.
// For Python, ascend_attention/_simulated_card/ answers all of torch's operators.
#include <algorithm>
#include <cmath>

#include "card.h"
#include "tensor.h"

namespace ascendsim::card {
namespace {

Status plan_copy(const Tensor* to, const Tensor* from, uint64_t* workspace_bytes, Plan** made,
                 const std::function<Number(Number)>& change = nullptr) {
    if (to == nullptr || from == nullptr) return fail(kNotOffered, "the simulated card does not offer this dtype");
    return plan(workspace_bytes, made, [&] {
        check_copy(*to, *from);
        return Plan{[to = *to, from = *from, change](void*) {
            copy(to, from, change);
            return 0.0;
        }};
    });
}

Status plan_fill(const Tensor* to, Number value, uint64_t* workspace_bytes, Plan** made) {
    const Tensor scalar = Tensor::scalar(value, ge::DT_DOUBLE);
    return plan_copy(to, &scalar, workspace_bytes, made);
}

}  // namespace

// Defines the launch, and opens the definition of the first step.
#define BUILTIN(name, ...)                                                             \
    CANN_API Status name(void* workspace, uint64_t size, Plan* made, Stream* stream) { \
        return launch_plan(workspace, size, made, stream);                             \
    }                                                                                  \
    CANN_API Status name##GetWorkspaceSize(__VA_ARGS__, uint64_t* size, Plan** made)

BUILTIN(aclnnInplaceCopy, const Tensor* to, const Tensor* from) { return plan_copy(to, from, size, made); }
BUILTIN(aclnnCast, const Tensor* from, ge::DataType, const Tensor* to) { return plan_copy(to, from, size, made); }
BUILTIN(aclnnInplaceFillScalar, const Tensor* to, const Tensor* value) { return plan_copy(to, value, size, made); }
BUILTIN(aclnnInplaceFillTensor, const Tensor* to, const Tensor* value) { return plan_copy(to, value, size, made); }
BUILTIN(aclnnInplaceZero, const Tensor* to) { return plan_fill(to, 0, size, made); }
BUILTIN(aclnnInplaceOne, const Tensor* to) { return plan_fill(to, 1, size, made); }

BUILTIN(aclnnClamp, const Tensor* from, const Tensor* low, const Tensor* high, const Tensor* to) {
    const Number least = low == nullptr ? -HUGE_VALL : low->first();
    const Number most = high == nullptr ? HUGE_VALL : high->first();
    return plan_copy(to, from, size, made, [=](Number value) { return std::min(std::max(value, least), most); });
}

}  // namespace ascendsim::card
