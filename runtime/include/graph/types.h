// Data types, formats and status codes of the graph engine. Like all the host headers, this is C++11.
#pragma once

#include <cstdint>

#include "op_runtime/dtypes.h"

namespace ge {

using graphStatus = uint32_t;
constexpr graphStatus GRAPH_SUCCESS = 0;
constexpr graphStatus GRAPH_FAILED = 0xFFFFFFFF;
constexpr graphStatus GRAPH_PARAM_INVALID = 50331649;

constexpr int64_t UNKNOWN_DIM = -1;
constexpr int64_t UNKNOWN_DIM_NUM = -2;

#define OP_RUNTIME_ROW(name, code, ...) DT_##name = (code),
enum DataType { OP_RUNTIME_NAMED_DTYPES(OP_RUNTIME_ROW) DT_UNDEFINED = 28 };
#undef OP_RUNTIME_ROW

enum Format { FORMAT_NCHW = 0, FORMAT_NHWC = 1, FORMAT_ND = 2, FORMAT_FRACTAL_NZ = 29 };

inline int32_t GetPrimaryFormat(int32_t format) { return format & 0xFF; }

// -1 for an unknown one.
inline int GetSizeByDataType(DataType data_type) {
#define OP_RUNTIME_ROW(name, code, torch_name, bytes, ...) \
    if (data_type == DT_##name) return (bytes) == 0 ? -1 : (bytes);
    OP_RUNTIME_NAMED_DTYPES(OP_RUNTIME_ROW)
#undef OP_RUNTIME_ROW
    return -1;
}

}  // namespace ge
