// Data types, formats and status codes of the graph engine. Like all the host headers, this is C++11.
#pragma once

#include <cstdint>

namespace ge {

using graphStatus = uint32_t;
constexpr graphStatus GRAPH_SUCCESS = 0;
constexpr graphStatus GRAPH_FAILED = 0xFFFFFFFF;

constexpr int64_t UNKNOWN_DIM = -1;
constexpr int64_t UNKNOWN_DIM_NUM = -2;

enum DataType {
    DT_FLOAT = 0,
    DT_FLOAT16 = 1,
    DT_INT8 = 2,
    DT_INT32 = 3,
    DT_UINT8 = 4,
    DT_INT16 = 6,
    DT_UINT16 = 7,
    DT_UINT32 = 8,
    DT_INT64 = 9,
    DT_UINT64 = 10,
    DT_DOUBLE = 11,
    DT_BOOL = 12,
    DT_BF16 = 27,
    DT_UNDEFINED = 28
};

enum Format { FORMAT_NCHW = 0, FORMAT_NHWC = 1, FORMAT_ND = 2, FORMAT_FRACTAL_NZ = 29 };

inline int GetSizeByDataType(DataType data_type) {
    if (data_type == DT_INT8 || data_type == DT_UINT8 || data_type == DT_BOOL) return 1;
    if (data_type == DT_FLOAT || data_type == DT_INT32 || data_type == DT_UINT32) return 4;
    if (data_type == DT_INT64 || data_type == DT_UINT64 || data_type == DT_DOUBLE) return 8;
    return data_type == DT_UNDEFINED ? -1 : 2;
}

}  // namespace ge
