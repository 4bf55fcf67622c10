// Lets the launcher run an operator on the host, behind op_host's checks.
#pragma once

#include <algorithm>

#include "op_cpu/common/fork_safety.h"
#include "op_cpu/simd/level.h"
#include "op_runtime/registry.h"

namespace aa::cpu {

// The data of a call's inputs and outputs, in the order of the OpDef.
class Pointers {
public:
    explicit Pointers(const OpRuntimeTensor* tensors) : tensors_(tensors) {}

    template <typename T = void>
    T* get(size_t index) const {
        return static_cast<T*>(tensors_[index].data);
    }
    int64_t outer_stride(size_t index) const { return tensors_[index].outer_stride; }

private:
    const OpRuntimeTensor* tensors_;
};

template <typename Problem, typename Tensors>
struct HostKernel {
    bool (*check_arguments)(const gert::TilingContext&, Problem&);
    Tensors (*tensors_of)(const Pointers&);
    size_t (*scratch_bytes)(const Problem&, SimdLevel, int);
    void (*run)(const Problem&, const Tensors&, SimdLevel, int, void*);
};

template <typename Problem, typename Tensors>
bool register_kernel(const char* type, const HostKernel<Problem, Tensors>& kernel) {
    op_runtime::registry().operators[type].plan_on_host = [kernel](const gert::TilingContext& context,
                                                                   op_runtime::HostOptions options,
                                                                   op_runtime::HostPlan& plan) {
        Problem problem{};
        if (!kernel.check_arguments(context, problem)) return false;
        const auto level = static_cast<SimdLevel>(options.simd_level);
        const int threads = usable_threads(options.threads);
        plan.workspace_bytes = kernel.scratch_bytes(problem, level, threads);
        // The plan may outlive a fork, whose child runs it on one thread.
        if (threads > 1) {
            plan.workspace_bytes = std::max<uint64_t>(plan.workspace_bytes, kernel.scratch_bytes(problem, level, 1));
        }
        plan.run = [kernel, problem, level, threads](const OpRuntimeTensor* tensors, void* workspace) {
            kernel.run(problem, kernel.tensors_of(Pointers(tensors)), level, usable_threads(threads), workspace);
        };
        return true;
    };
    return true;
}

}  // namespace aa::cpu
