// Tiling keys that stand for a kernel's template arguments.
#pragma once

#ifdef __NPU_ARCH__

// The operator builder instantiates the kernel, so the lists mean nothing here.
#define ASCENDC_TPL_ARGS_DECL(...)
#define ASCENDC_TPL_SEL(...)

#else

#include <algorithm>

#include "base/err_msg.h"
#include "op_runtime/registry.h"

namespace op_runtime {

struct TemplateParameter {
    enum Kind : uint8_t { kValue, kListed, kTypeCode, kType, kRemark };
    Kind kind;
    unsigned bits;
    std::vector<uint64_t> values;
};
using TemplateParameters = std::vector<TemplateParameter>;

enum ListForm : uint8_t { kRanges, kList, kRangesThenList };

// In the two forms with ranges, the first number tells how many pairs of bounds follow.
inline TemplateParameter expand_values(unsigned bits, ListForm form, const std::vector<uint64_t>& numbers) {
    TemplateParameter parameter{TemplateParameter::kListed, bits, {}};
    size_t next = form == kList ? 0 : 1;
    for (uint64_t range = 0; form != kList && range < numbers.at(0); ++range, next += 2) {
        for (uint64_t value = numbers.at(next); value <= numbers.at(next + 1); ++value)
            parameter.values.push_back(value);
    }
    for (; next < numbers.size(); ++next) parameter.values.push_back(numbers[next]);
    return parameter;
}

inline uint64_t template_key(const TemplateParameters& declared, const std::vector<TemplateParameters>& selected,
                             const std::vector<uint64_t>& arguments) {
    const auto position = [&](const TemplateParameters& parameters, size_t i) -> uint64_t {
        const std::vector<uint64_t>& values = parameters[i].values;
        return std::find(values.begin(), values.end(), arguments[i]) - values.begin();
    };
    // An operator may list some dtypes only where the device's macros are defined, so that the host never sees them.
    const auto is_unseen_dtype = [&](size_t i) {
        const bool is_dtype =
            declared[i].kind == TemplateParameter::kTypeCode || declared[i].kind == TemplateParameter::kType;
        return is_dtype && position(declared, i) == declared[i].values.size();
    };
    const auto allows = [&](TemplateParameters parameters) {
        const auto is_remark = [](const TemplateParameter& each) { return each.kind == TemplateParameter::kRemark; };
        parameters.erase(std::remove_if(parameters.begin(), parameters.end(), is_remark), parameters.end());
        if (parameters.size() != arguments.size()) return false;
        for (size_t i = 0; i < arguments.size(); ++i) {
            if (position(parameters, i) == parameters[i].values.size() && !is_unseen_dtype(i)) return false;
        }
        return true;
    };
    if (!allows(declared) || std::none_of(selected.begin(), selected.end(), allows)) {
        report_error("GET_TPL_TILING_KEY was given arguments that no ASCENDC_TPL_ARGS_SEL lists");
        return UINT64_MAX;
    }
    uint64_t key = 0;
    unsigned shift = 0;
    std::string written;
    for (size_t i = 0; i < arguments.size(); ++i) {
        key |= (declared[i].kind == TemplateParameter::kListed ? position(declared, i) : arguments[i]) << shift;
        shift += declared[i].bits;
        const std::string number = std::to_string(arguments[i]);
        written += (i == 0 ? "" : ",") + (declared[i].kind == TemplateParameter::kType ? "dtype" + number : number);
    }
    note_template_arguments(key, written);
    return key;
}

template <typename... Values>
std::vector<uint64_t> as_numbers(Values... values) {
    return {static_cast<uint64_t>(values)...};
}

}  // namespace op_runtime

// The operator builder defines a C_DT_ macro for each dtype.
#define ASCENDC_TPL_1_BW 1
#define ASCENDC_TPL_2_BW 2
#define ASCENDC_TPL_4_BW 4
#define ASCENDC_TPL_8_BW 8
#define ASCENDC_TPL_UI_RANGE op_runtime::kRanges
#define ASCENDC_TPL_UI_LIST op_runtime::kList
#define ASCENDC_TPL_UI_MIX op_runtime::kRangesThenList

#define ASCENDSIM_TPL(kind, bits, ...)                             \
    op_runtime::TemplateParameter {                                \
        op_runtime::TemplateParameter::kind, bits, { __VA_ARGS__ } \
    }
#define ASCENDC_TPL_DTYPE_DECL(name, ...) ASCENDSIM_TPL(kTypeCode, 8, __VA_ARGS__)
#define ASCENDC_TPL_FORMAT_DECL(name, ...) ASCENDSIM_TPL(kValue, 8, __VA_ARGS__)
#define ASCENDC_TPL_DATATYPE_DECL(name, ...) ASCENDSIM_TPL(kType, 8, __VA_ARGS__)
#define ASCENDC_TPL_BOOL_DECL(name, ...) ASCENDSIM_TPL(kValue, 1, __VA_ARGS__)
#define ASCENDC_TPL_UINT_DECL(name, bits, form, ...) op_runtime::expand_values(bits, form, {__VA_ARGS__})
#define ASCENDC_TPL_DTYPE_SEL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_FORMAT_SEL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_DATATYPE_SEL ASCENDC_TPL_DATATYPE_DECL
#define ASCENDC_TPL_BOOL_SEL ASCENDC_TPL_BOOL_DECL
#define ASCENDC_TPL_UINT_SEL(name, form, ...) op_runtime::expand_values(0, form, {__VA_ARGS__})
#define ASCENDC_TPL_KERNEL_TYPE_SEL(type) ASCENDSIM_TPL(kRemark, 0, 0)
#define ASCENDC_TPL_TILING_STRUCT_SEL(type) ASCENDSIM_TPL(kRemark, 0, 0)
#define ASCENDC_TPL_ARGS_DECL(type, ...) \
    static const op_runtime::TemplateParameters ascendsim_declared { __VA_ARGS__ }
#define ASCENDC_TPL_ARGS_SEL(...) \
    op_runtime::TemplateParameters { __VA_ARGS__ }
#define ASCENDC_TPL_SEL(...) \
    static const std::vector<op_runtime::TemplateParameters> ascendsim_selected { __VA_ARGS__ }
#define GET_TPL_TILING_KEY(...) \
    op_runtime::template_key(ascendsim_declared, ascendsim_selected, op_runtime::as_numbers(__VA_ARGS__))
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))

#endif
