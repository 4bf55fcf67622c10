// What every OpDef of the package has in common.
#pragma once

#include <vector>

#include "register/op_def_registry.h"

namespace aa {

// One dtype for each column.
inline ops::OpParamDef& by_column(ops::OpParamDef& tensor, const std::vector<ge::DataType>& dtypes,
                                  ops::Option kind = ops::REQUIRED) {
    return tensor.ParamType(kind).DataType(dtypes).FormatList({ge::FORMAT_ND});
}

// The same dtype in every column.
inline ops::OpParamDef& always(ops::OpParamDef& tensor, ge::DataType dtype, ops::Option kind) {
    return tensor.ParamType(kind).DataTypeList({dtype}).FormatList({ge::FORMAT_ND});
}

// Of a cache write.
inline void slot_indices(ops::OpParamDef& tensor) {
    tensor.ParamType(ops::REQUIRED)
        .DataTypeList({ge::DT_INT32, ge::DT_INT64})
        .FormatList({ge::FORMAT_ND})
        .AutoContiguous();
}

struct Choice {
    ops::OpParamDef* tensor;
    std::vector<ge::DataType> dtypes;
    ops::Option kind;
};

inline Choice any_output(ops::OpParamDef& tensor) {
    return {&tensor, {ge::DT_INT8, ge::DT_FLOAT16, ge::DT_BF16, ge::DT_FLOAT}, ops::REQUIRED};
}

// A column for every combination of these tensors' dtypes.
inline void cross_columns(const std::vector<Choice>& choices) {
    size_t columns = 1;
    for (const Choice& choice : choices) columns *= choice.dtypes.size();
    size_t run = columns;
    for (const Choice& choice : choices) {
        run /= choice.dtypes.size();
        std::vector<ge::DataType> dtypes(columns);
        for (size_t i = 0; i < columns; ++i) dtypes[i] = choice.dtypes[i / run % choice.dtypes.size()];
        by_column(*choice.tensor, dtypes, choice.kind);
    }
}

// A chip with dtypes of its own lists them on a copy of this, with Input and Output, and adds it with AddConfig.
inline ops::OpAICoreConfig chip_config() {
    ops::OpAICoreConfig config;
    // CANN's defaults, except that GE's mixed precision must not turn an fp32 tensor into fp16.
    config.DynamicCompileStaticFlag(true)
        .DynamicFormatFlag(true)
        .DynamicRankSupportFlag(true)
        .DynamicShapeSupportFlag(true)
        .PrecisionReduceFlag(false)
        .NeedCheckSupportFlag(false);
    return config;
}

inline std::vector<const char*> every_chip() { return {"ascend910b", "ascend910_93", "ascend950"}; }

inline void add_chips(ops::OpAICoreDef& core, const std::vector<const char*>& chips) {
    ops::OpAICoreConfig config = chip_config();
    for (const char* chip : chips) core.AddConfig(chip, config);
}

// For an OpDef that lists fp8 among its dtypes. The chips before the 950 take only those of `without_fp8`.
inline void add_chips_with_fp8_on_the_950(ops::OpAICoreDef& core, ops::OpAICoreConfig& without_fp8) {
    for (const char* chip : {"ascend910b", "ascend910_93"}) core.AddConfig(chip, without_fp8);
    add_chips(core, {"ascend950"});
}

}  // namespace aa
