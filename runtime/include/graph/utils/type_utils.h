#pragma once

#include <string>

#include "graph/types.h"

namespace ge {

class AscendString {
public:
    AscendString(const char* text = "") : text_(text) {}
    const char* GetString() const { return text_.c_str(); }

private:
    std::string text_;
};

class TypeUtils {
public:
    static std::string DataTypeToSerialString(const DataType data_type) {
#define OP_RUNTIME_ROW(name, ...) \
    if (data_type == DT_##name) return "DT_" #name;
        OP_RUNTIME_NAMED_DTYPES(OP_RUNTIME_ROW)
#undef OP_RUNTIME_ROW
        return "UNDEFINED";
    }
    static std::string FormatToSerialString(const Format format) {
        constexpr const char* kFirst[] = {"NCHW", "NHWC", "ND"};
        return format <= FORMAT_ND ? kFirst[format] : "FRACTAL_NZ";
    }
    static AscendString DataTypeToAscendString(const DataType& data_type) {
        return DataTypeToSerialString(data_type).c_str();
    }
    static AscendString FormatToAscendString(const Format& format) { return FormatToSerialString(format).c_str(); }
};

}  // namespace ge
