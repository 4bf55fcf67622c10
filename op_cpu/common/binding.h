// Lets the launcher run an operator on the host, behind op_host's checks.
#pragma once

#include <algorithm>

#include "ascendsim/registry.h"
#include "op_cpu/common/fork_safety.h"
#include "op_cpu/simd/level.h"

namespace aa::cpu {

// The data of a call's inputs and outputs, in the order of the OpDef.
class Pointers {
public:
    explicit Pointers(const AscendSimTensor* tensors) : tensors_(tensors) {}

    template <typename T = void>
    T* get(size_t index) const {
        return static_cast<T*>(tensors_[index].data);
    }
    int64_t outer_stride(size_t index) const { return tensors_[index].outer_stride; }

private:
    const AscendSimTensor* tensors_;
};

template <typename Problem, typename Tensors>
struct HostKernel {
    bool (*check_arguments)(const gert::TilingContext&, Problem&);
    Tensors (*tensors_of)(const Pointers&);
    bool (*check_values)(const Problem&, const Tensors&);  // May be null.
    size_t (*scratch_bytes)(const Problem&, SimdLevel, int);
    void (*run)(const Problem&, const Tensors&, SimdLevel, int, void*);
};

// The kernel is kept in a static, so operators that share both types must differ in `Tag`.
template <typename Problem, typename Tensors, typename Tag = void>
bool register_kernel(const char* type, const HostKernel<Problem, Tensors>& given) {
    using ascendsim::HostCall;
    static const HostKernel<Problem, Tensors> kernel = given;
    ascendsim::OperatorSpec& spec = ascendsim::registry().operators[type];
    spec.check_values = [](const HostCall& call) {
        Problem problem{};
        return kernel.check_values == nullptr ||
               (kernel.check_arguments(call.context, problem) &&
                kernel.check_values(problem, kernel.tensors_of(Pointers(call.tensors))));
    };
    spec.plan_on_host = [](const HostCall& call, ascendsim::HostPlan& plan) {
        Problem problem{};
        if (!kernel.check_arguments(call.context, problem)) return false;
        const auto level = static_cast<SimdLevel>(call.options.simd_level);
        const int threads = usable_threads(call.options.threads);
        plan.workspace_bytes = kernel.scratch_bytes(problem, level, threads);
        // The plan may outlive a fork, whose child runs it on one thread.
        if (threads > 1) {
            plan.workspace_bytes = std::max<uint64_t>(plan.workspace_bytes, kernel.scratch_bytes(problem, level, 1));
        }
        plan.check_values = [problem](const AscendSimTensor* tensors) {
            return kernel.check_values == nullptr || kernel.check_values(problem, kernel.tensors_of(Pointers(tensors)));
        };
        plan.run = [problem, level, threads](const AscendSimTensor* tensors, void* workspace) {
            kernel.run(problem, kernel.tensors_of(Pointers(tensors)), level, usable_threads(threads), workspace);
        };
        return true;
    };
    return true;
}

}  // namespace aa::cpu
