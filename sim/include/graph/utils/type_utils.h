#pragma once

#include <string>

#include "graph/types.h"

namespace ge {

class TypeUtils {
public:
    static std::string DataTypeToSerialString(const DataType data_type) {
        const char* const names[] = {"DT_FLOAT",  "DT_FLOAT16", "DT_INT8",   "DT_INT32",  "DT_UINT8",
                                     "UNDEFINED", "DT_INT16",   "DT_UINT16", "DT_UINT32", "DT_INT64",
                                     "DT_UINT64", "DT_DOUBLE",  "DT_BOOL"};
        if (data_type == DT_BF16) return "DT_BF16";
        return data_type <= DT_BOOL ? names[data_type] : "UNDEFINED";
    }
};

}  // namespace ge
