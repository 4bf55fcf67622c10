// Data types, formats and status codes of the graph engine. Like all the host headers, this is C++11.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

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

class AscendString {
public:
    AscendString(const char* text = "") : text_(text) {}
    const char* GetString() const { return text_.c_str(); }

private:
    std::string text_;
};

// As the high-level API's tiling functions take it.
class Shape {
public:
    explicit Shape(std::vector<int64_t> dims = {}) : dims_(std::move(dims)) {}

    std::vector<int64_t> GetDims() const { return dims_; }
    size_t GetDimNum() const { return dims_.size(); }
    int64_t GetDim(size_t idx) const { return idx < dims_.size() ? dims_[idx] : 0; }
    int64_t GetShapeSize() const {
        int64_t size = dims_.empty() ? 0 : 1;
        for (const int64_t dim : dims_) size *= dim;
        return size;
    }

private:
    std::vector<int64_t> dims_;
};

}  // namespace ge
