// One call of an operator: its checks, its inference, and then its tiling or its CPU kernel.
#pragma once

#include <string>

#include "op_runtime/errors.h"
#include "op_runtime/registry.h"

namespace op_runtime {

struct TensorRange {
    const OpRuntimeTensor* first;
    const OpRuntimeTensor* last;

    const OpRuntimeTensor* begin() const { return first; }
    const OpRuntimeTensor* end() const { return last; }
};

class OP_RUNTIME_EXPORT Executor {
public:
    // Checks the dtypes against the OpDef: those of one `family` of chips, or of any. The outputs that the caller left
    // open are inferred, or else absent.
    Executor(const OpRuntimeLibrary* library, const std::string& type, OpRuntimeTensor* tensors,
             const OpRuntimeAttribute* attributes, std::string family = "", bool infer = true);

    // The checks that need no data.
    void check();
    // Checks what only a host can see: lengths, page ids and the like.
    void check_values();

    // These return the workspace size.
    uint64_t tile(const Platform& platform);
    uint64_t plan_on_host(HostOptions options);

    // Checks the values too. `data` takes the place of the tensors' addresses.
    void run_on_host(void* const* data, void* workspace) const;

    // The binary's name, without a suffix.
    std::string kernel_name(int arch) const;

    const ParameterSpec& parameter(size_t index) const;
    TensorRange items_of(size_t index) const;  // None if it is absent, and any number if it is dynamic.
    size_t tensor_count() const { return spec.inputs.size() + spec.outputs.size(); }

    const OperatorSpec& spec;
    OpRuntimeTensor* const tensors;
    Node node;
    std::vector<ge::DataType> kernel_types;  // Of every input and output, absent ones too.
    std::string template_arguments;

private:
    void infer_outputs();
    void check_values(void* const* data) const;

    std::string family_;
    ValueCheck value_check_;
    HostPlan host_plan_;
};

inline const Registry& registry_of(const OpRuntimeLibrary* library) {
    return *reinterpret_cast<const Registry*>(library);
}

}  // namespace op_runtime
