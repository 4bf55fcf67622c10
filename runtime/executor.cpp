#include "executor.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <numeric>
#include <utility>

#include "base/err_msg.h"
#include "dtype_columns.h"
#include "text.h"

namespace op_runtime {
namespace {

constexpr size_t kTilingCapacity = 8 << 10;
constexpr int kMaxRank = sizeof(OpRuntimeTensor::shape) / sizeof(int64_t);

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

Argument to_argument(const OpRuntimeTensor& tensor, const ParameterSpec& parameter) {
    Argument argument;
    argument.present = tensor.rank >= 0;
    for (int axis = 0; axis < tensor.rank; ++axis) argument.shape.MutableStorageShape().AppendDim(tensor.shape[axis]);
    if (argument.present) argument.description.SetDataType(static_cast<ge::DataType>(tensor.dtype));
    if (parameter.value_depend) argument.host_data = tensor.data;
    return argument;
}

AttributeValue to_value(const OpRuntimeAttribute& given, AttributeValue::Kind kind) {
    using Kind = AttributeValue::Kind;
    AttributeValue value{kind, given.integer, static_cast<float>(given.real), given.integer != 0, {}, {}};
    const auto length = static_cast<size_t>(given.integer);
    if (kind == Kind::kString && given.text != nullptr) value.text = given.text;
    if (kind == Kind::kIntList) value.list = {reinterpret_cast<const int64_t*>(given.text), length};
    if (kind == Kind::kFloatList) value.list = {reinterpret_cast<const float*>(given.text), length};
    if (kind == Kind::kBoolList) value.list = {given.text, length};
    return value;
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

Executor::Executor(const OpRuntimeLibrary* library, const std::string& type, OpRuntimeTensor* tensors,
                   const OpRuntimeAttribute* attributes, std::string family, bool infer)
    : spec(find_operator(registry_of(library), type)), tensors(tensors), family_(std::move(family)) {
    const auto is_absent = [](const OpRuntimeTensor& tensor) { return tensor.rank < 0; };
    node.type = type;
    node.inputs.reserve(spec.inputs.size());
    node.instances.reserve(spec.inputs.size());
    node.outputs.reserve(spec.outputs.size());
    node.attributes.reserve(spec.attributes.size());
    for (size_t i = 0; i < tensor_count(); ++i) {
        const bool is_input = i < spec.inputs.size();
        if (is_input && tensors[i].rank < 0 && parameter(i).option == kRequired) {
            throw BadType(text(parameter(i).name, " is None; allowed: a tensor"));
        }
        if (!is_input) {
            if (parameter(i).option != kDynamic) {
                node.outputs.push_back(to_argument(tensors[i], parameter(i)));
            } else if (std::any_of(tensors + spec.inputs.size(), tensors + tensor_count(), is_absent)) {
                throw std::invalid_argument(text(type, " has a dynamic output, so pass all of its outputs in"));
            } else {
                for (const OpRuntimeTensor& item : items_of(i)) node.outputs.push_back(to_argument(item, parameter(i)));
            }
            continue;
        }
        const TensorRange items = items_of(i);
        node.inputs.push_back(items.first == items.last ? Argument() : to_argument(*items.first, parameter(i)));
        for (const OpRuntimeTensor& item : items) node.instances.emplace_back(to_argument(item, parameter(i))).slot = i;
    }
    for (size_t i = 0; i < spec.attributes.size(); ++i) {
        node.attributes.push_back(to_value(attributes[i], spec.attributes[i]->default_value.kind));
    }
    if (!family_.empty() && spec.configs.count(family_) == 0) {
        throw std::invalid_argument(text(type, " has no config for ", family_));
    }
    kernel_types = match_dtypes(spec, family_, tensors, spec.inputs.size());
    if (infer) infer_outputs();
    kernel_types = match_dtypes(spec, family_, tensors, tensor_count());
}

const ParameterSpec& Executor::parameter(size_t index) const {
    const size_t inputs = spec.inputs.size();
    return *(index < inputs ? spec.inputs[index] : spec.outputs[index - inputs]);
}

TensorRange Executor::items_of(size_t index) const {
    const OpRuntimeTensor& tensor = tensors[index];
    if (tensor.rank < 0) return {nullptr, nullptr};
    if (parameter(index).option != kDynamic) return {&tensor, &tensor + 1};
    const auto* first = static_cast<const OpRuntimeTensor*>(tensor.data);
    return {first, first + tensor.shape[0]};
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
        OpRuntimeTensor& tensor = tensors[inputs + i];
        tensor.dtype = output.description.GetDataType();
        tensor.rank = static_cast<int32_t>(shape.GetDimNum());
        for (int axis = 0; axis < tensor.rank; ++axis) tensor.shape[axis] = shape.GetDim(axis);
    }
}

uint64_t Executor::tile(const Platform& platform) {
    if (spec.tile == nullptr) throw std::invalid_argument(text(node.type, " has no tiling function"));
    static_cast<Platform&>(node.platform) = platform;
    node.tiling.resize(kTilingCapacity);
    noted_template = {};
    if (spec.parse != nullptr) {
        node.compile_info = spec.make_compile_info();
        gert::TilingParseContext context(node);
        run_step(node.type, "TilingParse", [&] { return spec.parse(&context) == ge::GRAPH_SUCCESS; });
    }
    gert::TilingContext context(node);
    run_step(node.type, "tiling", [&] {
        return spec.tile(&context) == ge::GRAPH_SUCCESS && node.tiling_key != UINT64_MAX &&
               node.tiling_bytes <= kTilingCapacity;
    });
    if (noted_template.first == node.tiling_key) template_arguments = noted_template.second;
    return std::accumulate(node.workspaces.begin(), node.workspaces.end(), uint64_t{0});
}

void Executor::check() {
    if (!spec.check || value_check_) return;
    const gert::TilingContext context(node);
    run_step(node.type, "checks", [&] { return spec.check(context, value_check_); });
}

void Executor::check_values() {
    check();
    std::vector<void*> data(tensor_count());
    for (size_t i = 0; i < data.size(); ++i) data[i] = tensors[i].data;
    check_values(data.data());
}

void Executor::check_values(void* const* data) const {
    if (value_check_) run_step(node.type, "checks", [&] { return value_check_(data); });
}

uint64_t Executor::plan_on_host(HostOptions options) {
    if (!spec.plan_on_host) throw std::invalid_argument(text(node.type, " has no CPU kernel"));
    check();
    const gert::TilingContext context(node);
    run_step(node.type, "checks", [&] { return spec.plan_on_host(context, options, host_plan_); });
    return host_plan_.workspace_bytes;
}

void Executor::run_on_host(void* const* data, void* workspace) const {
    check_values(data);
    // CANN too launches nothing when every output is empty.
    const auto is_empty = [](const Argument& output) { return output.shape.GetStorageShape().GetShapeSize() == 0; };
    if (std::all_of(node.outputs.begin(), node.outputs.end(), is_empty)) return;
    std::vector<OpRuntimeTensor> placed(tensors, tensors + tensor_count());
    for (size_t i = 0; i < placed.size(); ++i) placed[i].data = data[i];
    host_plan_.run(placed.data(), workspace);
}

std::string Executor::kernel_name(int arch) const {
    std::string name = text(spec.kernel, "-", arch);
    for (const std::string& tensor : spec.dtypes_of) {
        size_t index = 0;
        while (index < tensor_count() && parameter(index).name != tensor) ++index;
        name += text("-", name_of(kernel_types.at(index)));
    }
    return name;
}

}  // namespace op_runtime
