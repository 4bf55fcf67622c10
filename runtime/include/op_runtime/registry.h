// What an operator library tells the runtime. C++11, since the host headers include it.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "exe_graph/runtime/contexts.h"
#include "op_runtime/c_api.h"

namespace op_runtime {

constexpr int kRequired = 2;
constexpr int kDynamic = 3;

struct ParameterSpec {
    std::string name;
    int option = kRequired;  // An ops::Option.
    std::vector<ge::DataType> types;
    bool types_are_a_list = false;  // A list combines with every column; otherwise there is one type per column.
    std::vector<ge::Format> formats;
    bool auto_contiguous = false;
    bool ignore_contiguous = false;
    bool value_depend = false;
    std::string follows;
    uint32_t version = 0;  // Of the first aclnn function that has it.
};

struct AttributeSpec {
    std::string name;
    bool required = true;
    AttributeValue default_value;
    uint32_t version = 0;
};

// What an operator declares for one family of chips.
struct ChipConfig {
    std::map<std::string, bool> flags;
    // Where these are given, they take the place of the OpDef's tensors of the same name.
    std::vector<ParameterSpec> inputs;
    std::vector<ParameterSpec> outputs;
};

// Checks what a card's host cannot see, such as lengths and page ids. Takes the inputs' addresses.
using ValueCheck = std::function<bool(void* const* data)>;

struct HostOptions {
    int simd_level;
    int threads;
};

// A CPU kernel that is ready for any data of one call's shapes. The tensors are the inputs, then the outputs.
struct HostPlan {
    uint64_t workspace_bytes = 0;
    std::function<void(const OpRuntimeTensor* tensors, void* workspace)> run;
};

struct OperatorSpec {
    std::vector<const ParameterSpec*> inputs;
    std::vector<const ParameterSpec*> outputs;
    std::vector<const AttributeSpec*> attributes;
    std::map<std::string, ChipConfig> configs;
    ge::graphStatus (*infer_shape)(gert::InferShapeContext*) = nullptr;
    ge::graphStatus (*infer_dtype)(gert::InferDataTypeContext*) = nullptr;
    ge::graphStatus (*tile)(gert::TilingContext*) = nullptr;
    ge::graphStatus (*parse)(gert::TilingParseContext*) = nullptr;
    std::shared_ptr<void> (*make_compile_info)() = nullptr;

    // Beyond CANN. Only the package's own operators have these.
    std::function<bool(const gert::TilingContext&, ValueCheck&)> check;
    std::function<bool(const gert::TilingContext&, HostOptions, HostPlan&)> plan_on_host;
    std::string kernel;                  // Its binaries are named <kernel>-<arch>-<dtype>...
    std::vector<std::string> dtypes_of;  // after the dtypes of these tensors.
};

struct Registry {
    std::map<std::string, OperatorSpec> operators;
    std::map<std::string, std::vector<std::string>> tiling_structs;  // Their fields, as C++ declarations.
    std::map<std::string, std::string> tiling_struct_of;             // By `Type`, or by `Type_key` for one tiling key.
};

// Hidden, so each operator library has its own.
__attribute__((visibility("hidden"))) inline Registry& registry() {
    static Registry instance;
    return instance;
}

// The template arguments behind the key that GET_TPL_TILING_KEY last gave on this thread.
OP_RUNTIME_EXPORT void note_template_arguments(uint64_t key, const std::string& arguments);

}  // namespace op_runtime

extern "C" OP_RUNTIME_EXPORT __attribute__((used)) inline const op_runtime::Registry* op_runtime_registry() {
    return &op_runtime::registry();
}
