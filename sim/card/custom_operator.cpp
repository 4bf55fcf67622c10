#include "custom_operator.h"

#include <dlfcn.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>

#include "../core/text.h"
#include "host_interface.h"
#include "register/op_def_registry.h"

namespace ascendsim::card {
namespace {

using op_runtime::OperatorSpec;
using op_runtime::ParameterSpec;

// The operators and their kernels lie beside the simulator.
std::string native_file(const std::string& name) {
    Dl_info simulator{};
    dladdr(reinterpret_cast<void*>(&ascendsim_plan), &simulator);
    const std::string path = simulator.dli_fname;
    return path.substr(0, path.rfind('/') + 1) + name;
}

const OpRuntimeLibrary* open_library(const char* name) {
    const OpRuntimeLibrary* library = nullptr;
    if (op_runtime_open(native_file(name).c_str(), &library) != kOpRuntimeOk) {
        throw std::runtime_error(op_runtime_message());
    }
    return library;
}

OpRuntimeTensor describe(const Tensor* tensor) {
    OpRuntimeTensor described{};
    described.rank = -1;
    if (tensor == nullptr) return described;
    if (tensor->shape.size() > std::size(described.shape)) throw Failure(kInvalidParameter, "a tensor has over 8 axes");
    described.data = tensor->data;
    described.dtype = tensor->dtype;
    described.rank = static_cast<int32_t>(tensor->shape.size());
    std::copy(tensor->shape.begin(), tensor->shape.end(), described.shape);
    described.outer_stride = tensor->strides.empty() ? 0 : tensor->strides[0];
    return described;
}

// One call, from its checks to its last replay. Only `run` touches the tensors' data.
class Call {
public:
    Call(const CustomOperator& called, const std::vector<const Tensor*>& tensors,
         const std::vector<OpRuntimeAttribute>& attributes)
        : type_(called.type) {
        const OpRuntimeLibrary* library = open_library(called.library);
        const OperatorSpec& spec = op_runtime::registry_of(library).operators.at(called.type);
        for (size_t i = 0; i < tensors.size(); ++i) {
            i < spec.inputs.size() ? add_input(spec, *spec.inputs[i], tensors[i]) : add_output(spec, i, tensors[i]);
        }
        Simulation& simulation =
            simulation_.emplace(library, called.type, described_.data(), attributes.data(), options(), /*infer=*/false);
        // CANN neither tiles nor launches when every output is empty.
        const auto is_empty = [](const Tensor* tensor) { return tensor == nullptr || tensor->count() == 0; };
        if (std::all_of(tensors.begin() + spec.inputs.size(), tensors.end(), is_empty)) return;
        workspace_bytes = simulation.tile(cores_of_this_thread());
        kernel_ = native_file(text("kernels/", simulation.executor.kernel_name(simulation.chip.traits.arch), ".so"));
        if (const auto cpu = cpu_kernels()) scratch_bytes_ = simulation.executor.plan_on_host(*cpu);
    }

    double run(void* workspace) {
        if (kernel_.empty() || !simulation_) return 0;
        static std::mutex one_kernel_at_a_time;
        const std::lock_guard<std::mutex> lock(one_kernel_at_a_time);
        for (const Staged& each : staged_) copy(each.dense, each.view);
        if (scratch_bytes_) {
            run_on_cpu(simulation_->executor, *scratch_bytes_);
        } else {
            if (validates_values()) simulation_->executor.check_values();
            simulation_->run(workspace, kernel_.c_str());
        }
        note_launch(type_, workspace_bytes, *simulation_);
        for (const Staged& each : staged_) {
            if (each.is_in_place) copy(each.view, each.dense);
        }
        return std::exchange(simulation_->report, {}).time_us;
    }

    uint64_t workspace_bytes = 0;

private:
    // A strided input that CANN would make contiguous, and copy back if the kernel writes to it.
    struct Staged {
        Tensor view;
        Tensor dense;
        bool is_in_place;
    };

    void run_on_cpu(const op_runtime::Executor& executor, uint64_t scratch_bytes) const {
        std::vector<void*> data(described_.size());
        std::transform(described_.begin(), described_.end(), data.begin(), [](const auto& each) { return each.data; });
        const Tensor scratch = Tensor::allocate({static_cast<int64_t>(scratch_bytes)}, ge::DT_UINT8);
        executor.run_on_host(data.data(), scratch.data);
    }

    static auto named(const std::string& name) {
        return [&name](const ParameterSpec* other) { return other->name == name; };
    }

    // CANN would hand such a tensor to the kernel as if it were contiguous.
    [[noreturn]] static void refuse_strides(const ParameterSpec& parameter) {
        throw Failure(kInvalidParameter, text(parameter.name, " has strides that its OpDef does not provide for"));
    }

    void add_input(const OperatorSpec& spec, const ParameterSpec& input, const Tensor* tensor) {
        if (tensor != nullptr && !tensor->is_contiguous(input.ignore_contiguous ? 1 : 0)) {
            // AutoContiguous on one input covers all that are not IgnoreContiguous.
            const auto converts = [](const ParameterSpec* each) { return each->auto_contiguous; };
            if (input.ignore_contiguous || std::none_of(spec.inputs.begin(), spec.inputs.end(), converts)) {
                refuse_strides(input);
            }
            staged_.push_back({*tensor, Tensor::allocate(tensor->shape, tensor->dtype),
                               std::any_of(spec.outputs.begin(), spec.outputs.end(), named(input.name))});
            tensor = &staged_.back().dense;
        }
        described_.push_back(describe(tensor));
    }

    void add_output(const OperatorSpec& spec, size_t index, const Tensor* tensor) {
        const ParameterSpec& output = *spec.outputs[index - spec.inputs.size()];
        const auto input = std::find_if(spec.inputs.begin(), spec.inputs.end(), named(output.name));
        if (input != spec.inputs.end()) return described_.push_back(described_[input - spec.inputs.begin()]);
        if (tensor == nullptr && output.option == ops::REQUIRED)
            throw Failure(kNullParameter, text(output.name, " is null"));
        if (tensor != nullptr && !tensor->is_contiguous()) refuse_strides(output);
        described_.push_back(describe(tensor));
    }

    std::string type_;
    std::optional<uint64_t> scratch_bytes_;  // Of the CPU kernel, if that runs.
    std::vector<Staged> staged_;
    std::vector<OpRuntimeTensor> described_;
    std::optional<Simulation> simulation_;
    std::string kernel_;
};

}  // namespace

Status plan_custom(const CustomOperator& called, const std::vector<const Tensor*>& tensors,
                   const std::vector<OpRuntimeAttribute>& attributes, uint64_t* workspace_bytes, Plan** made) {
    return plan(workspace_bytes, made, [&] {
        const auto call = std::make_shared<Call>(called, tensors, attributes);
        return Plan{[call](void* workspace) { return call->run(workspace); }, call->workspace_bytes};
    });
}

}  // namespace ascendsim::card
