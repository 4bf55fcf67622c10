// What an operator library tells the runtime. C++11, since the host headers include it.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ascendsim/c_api.h"
#include "exe_graph/runtime/contexts.h"

namespace ascendsim {

struct ParameterSpec {
    std::string name;
    int option = 2;  // An ops::Option.
    std::vector<ge::DataType> types;
    bool types_are_a_list = false;  // A list combines with every column; otherwise there is one type per column.
    std::vector<ge::Format> formats;
    bool auto_contiguous = false;
    bool ignore_contiguous = false;
    bool value_depend = false;
    std::string follows;
};

struct AttributeSpec {
    std::string name;
    bool required = true;
    AttributeValue default_value;
};

struct TilingStruct {
    std::string name;
    std::vector<std::string> fields;  // As C++ declarations.
};

// What a host kernel is given. The tensors are the inputs, then the outputs.
struct HostCall {
    const gert::TilingContext& context;
    const AscendSimTensor* tensors;
    const AscendSimOptions& options;
};

// A host kernel that is ready for any data of one call's shapes.
struct HostPlan {
    uint64_t workspace_bytes = 0;
    std::function<bool(const AscendSimTensor*)> check_values;
    std::function<void(const AscendSimTensor*, void* workspace)> run;
};

struct OperatorSpec {
    std::vector<const ParameterSpec*> inputs;
    std::vector<const ParameterSpec*> outputs;
    std::vector<const AttributeSpec*> attributes;
    std::map<std::string, std::map<std::string, bool>> configs;  // The flags of each chip family.
    ge::graphStatus (*infer_shape)(gert::InferShapeContext*) = nullptr;
    ge::graphStatus (*infer_dtype)(gert::InferDataTypeContext*) = nullptr;
    ge::graphStatus (*tile)(gert::TilingContext*) = nullptr;
    std::string tiling_struct;

    // Beyond CANN, and optional: checks of values that a card's host cannot see, and a kernel for the host's own CPU.
    bool (*check_values)(const HostCall&) = nullptr;
    bool (*plan_on_host)(const HostCall&, HostPlan&) = nullptr;
};

struct Registry {
    std::map<std::string, OperatorSpec> operators;
    std::deque<TilingStruct> tiling_structs;
};

// Hidden, so each operator library has its own.
__attribute__((visibility("hidden"))) inline Registry& registry() {
    static Registry instance;
    return instance;
}

// The template arguments behind the key that GET_TPL_TILING_KEY last gave on this thread.
ASCENDSIM_EXPORT void note_template_arguments(uint64_t key, const std::string& arguments);

}  // namespace ascendsim

extern "C" ASCENDSIM_EXPORT __attribute__((used)) inline const ascendsim::Registry* ascendsim_registry() {
    return &ascendsim::registry();
}
