#pragma once

#include <string>

#include "graph/types.h"

namespace ge {

class TypeUtils {
public:
    static std::string DataTypeToSerialString(const DataType data_type) {
#define OP_RUNTIME_ROW(name, ...) \
    if (data_type == DT_##name) return "DT_" #name;
        OP_RUNTIME_DTYPES(OP_RUNTIME_ROW)
#undef OP_RUNTIME_ROW
        return "UNDEFINED";
    }
};

}  // namespace ge
