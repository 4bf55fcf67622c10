// Lets the launcher run an operator on the host, behind op_host's checks.
#pragma once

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
    spec.plan_on_host = [](const HostCall& call, uint64_t* workspace_bytes) {
        Problem problem{};
        if (!kernel.check_arguments(call.context, problem)) return false;
        *workspace_bytes = kernel.scratch_bytes(problem, static_cast<SimdLevel>(call.options.simd_level),
                                                usable_threads(call.options.threads));
        return true;
    };
    spec.run_on_host = [](const HostCall& call, void* workspace) {
        Problem problem{};
        kernel.check_arguments(call.context, problem);
        kernel.run(problem, kernel.tensors_of(Pointers(call.tensors)), static_cast<SimdLevel>(call.options.simd_level),
                   usable_threads(call.options.threads), workspace);
    };
    return true;
}

}  // namespace aa::cpu
