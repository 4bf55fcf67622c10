#include "dtype_columns.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "op_runtime/errors.h"
#include "text.h"

namespace op_runtime {
namespace {

// The OpDef's tensors, as one family of chips has them.
class Columns {
public:
    Columns(const OperatorSpec& spec, const std::string& family, const OpRuntimeTensor* tensors) : tensors_(tensors) {
        static const ChipConfig kSameEverywhere;
        const auto found = spec.configs.find(family);
        const ChipConfig& config = found == spec.configs.end() ? kSameEverywhere : found->second;
        add(spec.inputs, config.inputs);
        add(spec.outputs, config.outputs);
        const auto differs = [](const auto& each) {
            return !each.second.inputs.empty() || !each.second.outputs.empty();
        };
        if (!family.empty() && std::any_of(spec.configs.begin(), spec.configs.end(), differs)) where_ = " on " + family;
    }

    std::vector<ge::DataType> match(size_t count) const;

private:
    void add(const std::vector<const ParameterSpec*>& general, const std::vector<ParameterSpec>& of_the_chip) {
        for (const ParameterSpec* each : general) {
            const auto own = std::find_if(of_the_chip.begin(), of_the_chip.end(),
                                          [&](const ParameterSpec& other) { return other.name == each->name; });
            parameters_.push_back(own == of_the_chip.end() ? each : &*own);
        }
    }
    const ParameterSpec& parameter(size_t index) const { return *parameters_[index]; }
    size_t tensor_count() const { return parameters_.size(); }
    [[noreturn]] void refuse_dtype(size_t index, const std::set<ge::DataType>& choices,
                                   const std::vector<size_t>& deciding) const;

    const OpRuntimeTensor* tensors_;
    std::vector<const ParameterSpec*> parameters_;
    std::string where_;
};

// Narrows the OpDef's dtype columns one tensor at a time, so that a refusal can name the tensor that left none.
std::vector<ge::DataType> Columns::match(size_t count) const {
    const auto types_of = [&](size_t index) -> const ParameterSpec& {
        if (parameter(index).follows.empty()) return parameter(index);
        for (const ParameterSpec* input : parameters_) {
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
    std::vector<ge::DataType> kernel_types;
    kernel_types.reserve(tensor_count());
    for (size_t i = 0; i < tensor_count(); ++i) {
        kernel_types.push_back(tensors_[i].rank < 0 ? type_in(i, columns.front())
                                                    : static_cast<ge::DataType>(tensors_[i].dtype));
    }
    return kernel_types;
}

void Columns::refuse_dtype(size_t index, const std::set<ge::DataType>& choices,
                           const std::vector<size_t>& deciding) const {
    const auto type_of = [&](size_t tensor) { return name_of(static_cast<ge::DataType>(tensors_[tensor].dtype)); };
    std::string given;
    for (const size_t each : deciding)
        given += text(given.empty() ? " with " : " and ", type_of(each), " ", parameter(each).name);
    std::string names;
    for (const ge::DataType choice : choices) names += text(names.empty() ? "" : " or ", name_of(choice));
    throw BadType(text(parameter(index).name, " has dtype ", type_of(index), "; allowed", where_, given, ": ", names));
}

}  // namespace

const char* name_of(ge::DataType type) {
#define ROW(name, code, torch_name, ...) \
    if (type == ge::DT_##name) return #torch_name;
    OP_RUNTIME_NAMED_DTYPES(ROW)
#undef ROW
    return "unknown";
}

std::vector<ge::DataType> match_dtypes(const OperatorSpec& spec, const std::string& family,
                                       const OpRuntimeTensor* tensors, size_t count) {
    for (const auto& [other, config] : spec.configs) {
        if (!family.empty() || (config.inputs.empty() && config.outputs.empty())) continue;
        try {
            return Columns(spec, other, tensors).match(count);
        } catch (const BadType&) {
            continue;  // If nothing fits, the OpDef's own columns give the message.
        }
    }
    return Columns(spec, family, tensors).match(count);
}

}  // namespace op_runtime
