// Tells the runtime what CANN has no place for: an operator's checks apart from its tiling, and its binaries' names.
#pragma once

#include <utility>

#include "op_runtime/registry.h"

namespace op_runtime {

template <typename Problem, typename Inputs>
bool register_operator(const char* type, const char* kernel, std::vector<std::string> dtypes_of,
                       bool (*check_arguments)(const gert::TilingContext&, Problem&),
                       bool (*check_values)(const Problem&, const Inputs&)) {
    OperatorSpec& spec = registry().operators[type];
    spec.kernel = kernel;
    spec.dtypes_of = std::move(dtypes_of);
    spec.check = [=](const gert::TilingContext& context, ValueCheck& value_check) {
        Problem problem{};
        if (!check_arguments(context, problem)) return false;
        value_check = [=](void* const* data) { return check_values(problem, Inputs(data)); };
        return true;
    };
    return true;
}

}  // namespace op_runtime
