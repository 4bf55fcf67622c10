#include "op_runtime/c_api.h"

#include <dlfcn.h>

#include <memory>

#include "dtype_columns.h"
#include "executor.h"
#include "json.h"
#include "status.h"
#include "text.h"

namespace op_runtime {
namespace {

std::string describe_dtype(ge::DataType type) { return json::string(name_of(type)); }

std::string describe_parameter(const ParameterSpec* parameter) {
    return json::object({{"name", json::string(parameter->name)},
                         {"required", json::boolean(parameter->option == kRequired)},
                         {"dynamic", json::boolean(parameter->option == kDynamic)},
                         {"dtypes", json::array(parameter->types, describe_dtype)},
                         {"formats", json::array(parameter->formats, json::number)},
                         {"auto_contiguous", json::boolean(parameter->auto_contiguous)},
                         {"ignore_contiguous", json::boolean(parameter->ignore_contiguous)},
                         {"version", std::to_string(parameter->version)}});
}

template <typename T, typename Describe>
std::string describe_list(const gert::ContinuousVector& list, const Describe& describe) {
    const auto* first = static_cast<const T*>(list.GetData());
    return json::array(std::vector<T>(first, first + list.GetSize()), describe);
}

std::string describe_value(const AttributeValue& value) {
    using Kind = AttributeValue::Kind;
    const auto integer = [](int64_t number) { return std::to_string(number); };
    if (value.kind == Kind::kIntList) return describe_list<int64_t>(value.list, integer);
    if (value.kind == Kind::kFloatList) return describe_list<float>(value.list, json::number);
    if (value.kind == Kind::kBoolList) return describe_list<uint8_t>(value.list, json::boolean);
    if (value.kind == Kind::kString) return json::string(value.text);
    if (value.kind == Kind::kFloat) return json::number(value.real);
    return value.kind == Kind::kBool ? json::boolean(value.boolean) : integer(value.integer);
}

std::string describe_attribute(const AttributeSpec* attribute) {
    const AttributeValue& value = attribute->default_value;
    constexpr const char* kKinds[] = {"int", "float", "bool", "str", "list[int]", "list[float]", "list[bool]"};
    const auto kind = static_cast<int>(value.kind);
    return json::object({{"name", json::string(attribute->name)},
                         {"kind", json::string(kKinds[kind])},
                         {"default", attribute->required ? "null" : describe_value(value)},
                         {"version", std::to_string(attribute->version)}});
}

std::string describe_operator(const OperatorSpec& spec) {
    const auto flags = [](const ChipConfig& config) { return json::object(config.flags, json::boolean); };
    return json::object({{"inputs", json::array(spec.inputs, describe_parameter)},
                         {"outputs", json::array(spec.outputs, describe_parameter)},
                         {"attributes", json::array(spec.attributes, describe_attribute)},
                         {"configs", json::object(spec.configs, flags)}});
}

}  // namespace

std::string& message() {
    thread_local std::string last;
    return last;
}

}  // namespace op_runtime

using namespace op_runtime;

const char* op_runtime_message() { return message().c_str(); }

OpRuntimeStatus op_runtime_describe_dtypes() {
#define ROW(name, code, torch_name, bytes, type, ...) \
    {#torch_name,                                     \
     json::object({{"code", #code}, {"cann_name", json::string("DT_" #name)}, {"device_type", json::string(#type)}})},
    return guarded([] { message() = json::object({OP_RUNTIME_NAMED_DTYPES(ROW)}); });
#undef ROW
}

OpRuntimeStatus op_runtime_open(const char* path, const OpRuntimeLibrary** library) {
    return guarded([&] {
        void* handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        void* entry = handle == nullptr ? nullptr : dlsym(handle, "op_runtime_registry");
        if (entry == nullptr) throw std::runtime_error(text("cannot load the operator library: ", dlerror()));
        *library = reinterpret_cast<const OpRuntimeLibrary* (*)()>(entry)();
    });
}

OpRuntimeStatus op_runtime_describe_library(const OpRuntimeLibrary* library) {
    return guarded([&] {
        const Registry& operators = registry_of(library);
        const auto fields = [](const std::vector<std::string>& each) { return json::array(each, json::string); };
        message() = json::object({{"operators", json::object(operators.operators, describe_operator)},
                                  {"tiling_structs", json::object(operators.tiling_structs, fields)},
                                  {"tiling_struct_of", json::object(operators.tiling_struct_of, json::string)}});
    });
}

OpRuntimeStatus op_runtime_infer(const OpRuntimeLibrary* library, const char* type, OpRuntimeTensor* tensors,
                                 const OpRuntimeAttribute* attributes) {
    return guarded([&] { const Executor inferred(library, type, tensors, attributes); });
}

OpRuntimeStatus op_runtime_check(const OpRuntimeLibrary* library, const char* type, OpRuntimeTensor* tensors,
                                 const OpRuntimeAttribute* attributes) {
    return guarded([&] { Executor(library, type, tensors, attributes).check(); });
}

OpRuntimeStatus op_runtime_plan_on_host(const OpRuntimeLibrary* library, const char* type, OpRuntimeTensor* tensors,
                                        const OpRuntimeAttribute* attributes, int32_t simd_level, int32_t threads,
                                        uint64_t* workspace_bytes, OpRuntimeExecutor** executor) {
    return guarded([&] {
        auto made = std::make_unique<Executor>(library, type, tensors, attributes);
        *workspace_bytes = made->plan_on_host({simd_level, threads});
        *executor = reinterpret_cast<OpRuntimeExecutor*>(made.release());
    });
}

OpRuntimeStatus op_runtime_run_on_host(const OpRuntimeExecutor* executor, void* const* data, void* workspace) {
    return guarded([&] { reinterpret_cast<const Executor*>(executor)->run_on_host(data, workspace); });
}

void op_runtime_destroy(OpRuntimeExecutor* executor) { delete reinterpret_cast<Executor*>(executor); }
