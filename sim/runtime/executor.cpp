#include "executor.h"

#include <dlfcn.h>

#include <cstdarg>
#include <cstdio>
#include <numeric>
#include <set>

#include "../core/text.h"
#include "base/err_msg.h"

namespace ascendsim {
namespace {

constexpr size_t kTilingCapacity = 8 << 10;
constexpr int kRequired = 2;
constexpr int kMaxRank = sizeof(AscendSimTensor::shape) / sizeof(int64_t);

thread_local std::string reported_errors;
thread_local std::pair<uint64_t, std::string> noted_template;

// Turns what the operator's host code reported into an exception.
template <typename Step>
void run_step(const std::string& type, const char* name, const Step& step) {
    reported_errors.clear();
    if (step()) return;
    throw std::invalid_argument(reported_errors.empty() ? text(type, "'s ", name, " refused the call")
                                                        : reported_errors);
}

const OperatorSpec& find_operator(const Registry& registry, const std::string& type) {
    const auto found = registry.operators.find(type);
    if (found == registry.operators.end()) throw std::invalid_argument(text("the library has no operator ", type));
    return found->second;
}

Argument to_argument(const AscendSimTensor& tensor, const ParameterSpec& parameter) {
    Argument argument;
    argument.present = tensor.rank >= 0;
    for (int axis = 0; axis < tensor.rank; ++axis) argument.shape.MutableStorageShape().AppendDim(tensor.shape[axis]);
    if (argument.present) argument.description.SetDataType(static_cast<ge::DataType>(tensor.dtype));
    if (parameter.value_depend) argument.host_data = tensor.data;
    return argument;
}

int64_t bytes_of(const AscendSimTensor& tensor, const ParameterSpec& parameter) {
    const int64_t element = ge::GetSizeByDataType(static_cast<ge::DataType>(tensor.dtype));
    const int64_t dense = std::accumulate(tensor.shape, tensor.shape + tensor.rank, element, std::multiplies<>());
    if (dense == 0 || tensor.rank == 0 || !parameter.ignore_contiguous) return dense;
    return (tensor.shape[0] - 1) * tensor.outer_stride * element + dense / tensor.shape[0];
}

const KernelBinary& load_kernel(const char* path) {
    void* handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void* describe = handle == nullptr ? nullptr : dlsym(handle, "ascendsim_kernel");
    if (describe == nullptr) throw std::runtime_error(text("cannot load the kernel: ", dlerror()));
    return *reinterpret_cast<const KernelBinary* (*)()>(describe)();
}

}  // namespace

void report_error(const char* format, ...) {
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    reported_errors += text(reported_errors.empty() ? "" : "\n", line);
}

void note_template_arguments(uint64_t key, const std::string& arguments) { noted_template = {key, arguments}; }

const char* name_of(ge::DataType type) {
    constexpr const char* kNames[] = {"float32", "float16", "int8",  "int32",  "uint8",   "unknown", "int16",
                                      "uint16",  "uint32",  "int64", "uint64", "float64", "bool"};
    if (type == ge::DT_BF16) return "bfloat16";
    return type <= ge::DT_BOOL ? kNames[type] : "unknown";
}

LaunchOptions launch_options(const AscendSimOptions& options) {
    LaunchOptions launch{options.soc,
                         {},
                         options.auto_sync != 0,
                         options.check_races != 0,
                         options.check_uninitialised != 0,
                         options.check_unwritten != 0,
                         options.max_instructions};
    for (int i = 0; i < options.figure_count; ++i) launch.figures[options.figure_names[i]] = options.figure_values[i];
    return launch;
}

Chip chip_of(const AscendSimOptions& options) {
    const LaunchOptions launch = launch_options(options);
    return find_chip(launch.soc, launch.figures);
}

Executor::Executor(const Registry& registry, const std::string& type, AscendSimTensor* tensors,
                   const AscendSimAttribute* attributes, bool infer)
    : spec(find_operator(registry, type)), tensors_(tensors) {
    node.type = type;
    node.inputs.reserve(spec.inputs.size());
    node.outputs.reserve(spec.outputs.size());
    node.attributes.reserve(spec.attributes.size());
    for (size_t i = 0; i < tensor_count(); ++i) {
        const bool is_input = i < spec.inputs.size();
        if (is_input && tensors[i].rank < 0 && parameter(i).option == kRequired) {
            throw BadType(text(parameter(i).name, " is None; allowed: a tensor"));
        }
        (is_input ? node.inputs : node.outputs).push_back(to_argument(tensors[i], parameter(i)));
    }
    for (size_t i = 0; i < spec.attributes.size(); ++i) {
        const AscendSimAttribute& given = attributes[i];
        node.attributes.push_back({spec.attributes[i]->default_value.kind, given.integer,
                                   static_cast<float>(given.real), given.integer != 0,
                                   given.text == nullptr ? "" : given.text});
    }
    match_dtypes(spec.inputs.size());
    if (infer) infer_outputs();
    match_dtypes(tensor_count());
}

const ParameterSpec& Executor::parameter(size_t index) const {
    const size_t inputs = spec.inputs.size();
    return *(index < inputs ? spec.inputs[index] : spec.outputs[index - inputs]);
}

// Narrows the OpDef's dtype columns one tensor at a time, so that a refusal can name the tensor that left none.
void Executor::match_dtypes(size_t count) {
    const auto types_of = [&](size_t index) -> const ParameterSpec& {
        if (parameter(index).follows.empty()) return parameter(index);
        for (const ParameterSpec* input : spec.inputs) {
            if (input->name == parameter(index).follows) return *input;
        }
        return parameter(index);
    };
    size_t column_count = 1;
    for (size_t i = 0; i < tensor_count(); ++i) {
        if (!types_of(i).types_are_a_list) column_count = std::max(column_count, types_of(i).types.size());
    }
    std::vector<size_t> columns(column_count);
    std::iota(columns.begin(), columns.end(), 0);
    const auto type_in = [&](size_t index, size_t column) {
        const std::vector<ge::DataType>& types = types_of(index).types;
        if (types.empty()) throw std::runtime_error(text("the OpDef gives ", parameter(index).name, " no dtype"));
        return types[types_of(index).types_are_a_list ? 0 : std::min(column, types.size() - 1)];
    };
    std::vector<size_t> deciding;  // The tensors that have narrowed the columns.
    for (size_t i = 0; i < count; ++i) {
        if (tensors_[i].rank < 0) continue;
        const auto type = static_cast<ge::DataType>(tensors_[i].dtype);
        const ParameterSpec& allowed = types_of(i);
        const auto differs = [&](size_t column) { return type_in(i, column) != type; };
        const auto differing = static_cast<size_t>(std::count_if(columns.begin(), columns.end(), differs));
        if (allowed.types_are_a_list ? std::count(allowed.types.begin(), allowed.types.end(), type) == 0
                                     : differing == columns.size()) {
            std::set<ge::DataType> choices;
            if (allowed.types_are_a_list) choices.insert(allowed.types.begin(), allowed.types.end());
            for (const size_t column : columns) choices.insert(type_in(i, column));
            refuse_dtype(i, choices, allowed.types_are_a_list ? std::vector<size_t>() : deciding);
        }
        if (allowed.types_are_a_list || differing == 0) continue;
        columns.erase(std::remove_if(columns.begin(), columns.end(), differs), columns.end());
        deciding.push_back(i);
    }
    kernel_types.clear();
    kernel_types.reserve(tensor_count());
    for (size_t i = 0; i < tensor_count(); ++i) {
        kernel_types.push_back(tensors_[i].rank < 0 ? type_in(i, columns.front())
                                                    : static_cast<ge::DataType>(tensors_[i].dtype));
    }
}

void Executor::refuse_dtype(size_t index, const std::set<ge::DataType>& choices,
                            const std::vector<size_t>& deciding) const {
    const auto type_of = [&](size_t tensor) { return name_of(static_cast<ge::DataType>(tensors_[tensor].dtype)); };
    std::string given;
    for (const size_t each : deciding)
        given += text(given.empty() ? " with " : " and ", type_of(each), " ", parameter(each).name);
    std::string names;
    for (const ge::DataType choice : choices) names += text(names.empty() ? "" : " or ", name_of(choice));
    throw BadType(text(parameter(index).name, " has dtype ", type_of(index), "; allowed", given, ": ", names));
}

void Executor::infer_outputs() {
    const size_t inputs = spec.inputs.size();
    if (std::all_of(node.outputs.begin(), node.outputs.end(), [](const Argument& output) { return output.present; }))
        return;
    const std::vector<Argument> given = node.outputs;
    for (size_t i = 0; i < given.size(); ++i) {
        node.outputs[i].description.SetDataType(kernel_types[inputs + i]);
        bool follows = false;
        for (size_t j = 0; j < inputs; ++j) {
            if (spec.inputs[j]->name != spec.outputs[i]->follows) continue;
            node.outputs[i] = node.inputs[j];
            follows = true;
        }
        if (!given[i].present && !follows && spec.infer_shape == nullptr) {
            throw std::invalid_argument(
                text(node.type, " has no shape inference, so pass ", spec.outputs[i]->name, " in"));
        }
    }
    if (spec.infer_shape != nullptr) {
        gert::InferShapeContext context(node);
        run_step(node.type, "shape inference", [&] { return spec.infer_shape(&context) == ge::GRAPH_SUCCESS; });
    }
    if (spec.infer_dtype != nullptr) {
        gert::InferDataTypeContext context(node);
        run_step(node.type, "dtype inference", [&] { return spec.infer_dtype(&context) == ge::GRAPH_SUCCESS; });
    }
    for (size_t i = 0; i < given.size(); ++i) {
        Argument& output = node.outputs[i];
        if (given[i].present) output = given[i];
        output.present = true;
        const gert::Shape& shape = output.shape.GetStorageShape();
        if (shape.GetDimNum() > kMaxRank)
            throw std::invalid_argument(text(spec.outputs[i]->name, " has too many axes"));
        AscendSimTensor& tensor = tensors_[inputs + i];
        tensor.dtype = output.description.GetDataType();
        tensor.rank = static_cast<int32_t>(shape.GetDimNum());
        for (int axis = 0; axis < tensor.rank; ++axis) tensor.shape[axis] = shape.GetDim(axis);
    }
}

uint64_t Executor::tile() {
    chip = chip_of(*options_);
    if (spec.configs.count(chip.family) == 0)
        throw std::invalid_argument(text(node.type, " has no config for ", chip.family));
    if (spec.tile == nullptr) throw std::invalid_argument(text(node.type, " has no tiling function"));
    const auto size = [&](Memory memory) { return static_cast<uint64_t>(chip.bytes_of(memory)); };
    const auto cubes = static_cast<uint32_t>(chip.cube_cores);
    static_cast<Platform&>(node.platform) = {chip.traits.arch,   allowed_cores.value_or(CoreCounts{cubes, 2 * cubes}),
                                             size(Memory::kUb),  size(Memory::kL1),
                                             size(Memory::kL0a), size(Memory::kL0b),
                                             size(Memory::kL0c), static_cast<uint64_t>(chip.l2_mib * (1 << 20)),
                                             size(Memory::kBias)};
    node.tiling.resize(kTilingCapacity);
    noted_template = {};
    gert::TilingContext context(node);
    run_step(node.type, "tiling", [&] {
        return spec.tile(&context) == ge::GRAPH_SUCCESS && node.tiling_key != UINT64_MAX &&
               node.tiling_bytes <= kTilingCapacity;
    });
    if (noted_template.first == node.tiling_key) template_arguments = noted_template.second;
    return std::accumulate(node.workspaces.begin(), node.workspaces.end(), uint64_t{0});
}

uint64_t Executor::prepare(const AscendSimOptions& options) {
    options_ = &options;
    const gert::TilingContext context(node);
    const HostCall call{context, tensors_, options};
    if (simulated()) {
        workspace_bytes_ = tile();
    } else {
        if (spec.plan_on_host == nullptr) throw std::invalid_argument(text(node.type, " has no CPU kernel"));
        run_step(node.type, "checks", [&] { return spec.plan_on_host(call, host_plan_); });
        workspace_bytes_ = host_plan_.workspace_bytes;
    }
    if (options.validate != 0) check_values();
    return workspace_bytes_;
}

void Executor::check_values() {
    if (spec.check_values == nullptr) return;
    const gert::TilingContext context(node);
    run_step(node.type, "checks", [&] { return spec.check_values({context, tensors_, *options_}); });
}

void Executor::run_on_host(void* const* data, void* workspace) const {
    if (!host_plan_.run) throw std::invalid_argument(text(node.type, " was not planned for the CPU"));
    std::vector<AscendSimTensor> tensors(tensors_, tensors_ + tensor_count());
    for (size_t i = 0; data != nullptr && i < tensors.size(); ++i) tensors[i].data = data[i];
    run_step(node.type, "checks", [&] { return host_plan_.check_values(tensors.data()); });
    // CANN too launches nothing when every output is empty.
    const auto is_empty = [](const Argument& output) { return output.shape.GetStorageShape().GetShapeSize() == 0; };
    if (!std::all_of(node.outputs.begin(), node.outputs.end(), is_empty)) host_plan_.run(tensors.data(), workspace);
}

std::vector<Region> Executor::regions() const {
    const size_t inputs = spec.inputs.size();
    std::vector<Region> found;
    for (size_t i = 0; i < tensor_count(); ++i) {
        if (tensors_[i].rank < 0) continue;
        const Region region{parameter(i).name, tensors_[i].data, bytes_of(tensors_[i], parameter(i)),
                            i < inputs ? Region::Role::kInput : Region::Role::kOutput};
        if (region.bytes == 0) continue;
        const auto same =
            std::find_if(found.begin(), found.end(), [&](const Region& input) { return input.name == region.name; });
        if (same == found.end()) {
            found.push_back(region);
        } else {
            same->role = Region::Role::kInPlace;
        }
    }
    return found;
}

void Executor::simulate(void* workspace, const char* kernel_binary) {
    const KernelBinary& binary = load_kernel(kernel_binary);
    std::vector<uint8_t*> arguments;
    arguments.reserve(tensor_count() + 2);
    for (size_t i = 0; i < tensor_count(); ++i) arguments.push_back(static_cast<uint8_t*>(tensors_[i].data));
    arguments.push_back(static_cast<uint8_t*>(workspace));
    arguments.push_back(node.tiling.data());
    if (static_cast<size_t>(binary.argument_count) != arguments.size()) {
        throw Fault(text("parameter: the kernel takes ", binary.argument_count, " arguments, but its OpDef gives it ",
                         arguments.size(), ": inputs, outputs, workspace, tiling"));
    }
    KernelCall call{[&] { binary.entry(arguments.data()); }, binary.type(), node.blocks, regions(), node.tiling_key,
                    static_cast<uint8_t*>(workspace)};
    if (workspace_bytes_ > 0) {
        call.regions.push_back(
            {"the workspace", workspace, static_cast<int64_t>(workspace_bytes_), Region::Role::kWorkspace});
    }
    call.regions.push_back(
        {"the tiling data", node.tiling.data(), static_cast<int64_t>(node.tiling_bytes), Region::Role::kInput});
    LaunchOptions options = launch_options(*options_);
    options.interrupted = &interrupted;
    report = launch(call, options);
}

}  // namespace ascendsim
