// What every OpDef of the package has in common.
#pragma once

#include <vector>

#include "register/op_def_registry.h"

namespace aa {

// One dtype for each column.
inline ops::OpParamDef& by_column(ops::OpParamDef& tensor, const std::vector<ge::DataType>& dtypes) {
    return tensor.ParamType(ops::REQUIRED).DataType(dtypes).FormatList({ge::FORMAT_ND});
}

// The same dtype in every column.
inline ops::OpParamDef& always(ops::OpParamDef& tensor, ge::DataType dtype, ops::Option kind) {
    return tensor.ParamType(kind).DataTypeList({dtype}).FormatList({ge::FORMAT_ND});
}

inline void add_chips(ops::OpAICoreDef& core) {
    ops::OpAICoreConfig config;
    config.DynamicCompileStaticFlag(true)
        .DynamicFormatFlag(true)
        .DynamicRankSupportFlag(true)
        .DynamicShapeSupportFlag(true)
        .PrecisionReduceFlag(true)
        .NeedCheckSupportFlag(false);
    for (const char* chip : {"ascend910b", "ascend910_93", "ascend950"}) core.AddConfig(chip, config);
}

}  // namespace aa
