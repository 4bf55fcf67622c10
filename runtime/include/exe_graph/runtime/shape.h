// Shapes and tensor descriptions, as host code sees them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>

#include "graph/types.h"

namespace gert {

class Shape {
public:
    static constexpr size_t kMaxDimNum = 25;
    static constexpr int64_t kInvalidDimValue = std::numeric_limits<int64_t>::min();

    Shape() = default;
    Shape(const std::initializer_list<int64_t>& args) {
        for (const int64_t dim : args) AppendDim(dim);
    }

    size_t GetDimNum() const { return rank_; }
    void SetDimNum(const size_t dim_num) { rank_ = dim_num; }
    bool IsScalar() const { return rank_ == 0; }
    int64_t GetDim(const size_t idx) const { return idx < kMaxDimNum ? dims_[idx] : int64_t{kInvalidDimValue}; }
    void SetDim(const size_t idx, const int64_t dim_value) {
        if (idx >= kMaxDimNum) return;
        dims_[idx] = dim_value;
        rank_ = std::max(rank_, idx + 1);
    }
    Shape& AppendDim(const int64_t value) {
        SetDim(rank_, value);
        return *this;
    }
    const int64_t& operator[](const size_t idx) const { return dims_[idx]; }
    int64_t& operator[](const size_t idx) { return dims_[idx]; }
    int64_t GetShapeSize() const {
        int64_t size = 1;
        for (size_t i = 0; i < rank_; ++i) {
            if (__builtin_mul_overflow(size, dims_[i], &size)) return kInvalidDimValue;
        }
        return size;
    }
    bool operator==(const Shape& other) const {
        return rank_ == other.rank_ && std::equal(dims_, dims_ + rank_, other.dims_);
    }
    bool operator!=(const Shape& other) const { return !(*this == other); }

private:
    size_t rank_ = 0;
    int64_t dims_[kMaxDimNum] = {};
};

// Every tensor is ND here, so its two shapes are one.
class StorageShape {
public:
    const Shape& GetOriginShape() const { return shape_; }
    const Shape& GetStorageShape() const { return shape_; }
    const Shape& GetShape() const { return shape_; }
    Shape& MutableStorageShape() { return shape_; }

private:
    Shape shape_;
};

class CompileTimeTensorDesc {
public:
    ge::DataType GetDataType() const { return type_; }
    void SetDataType(const ge::DataType data_type) { type_ = data_type; }
    ge::Format GetStorageFormat() const { return ge::FORMAT_ND; }
    ge::Format GetOriginFormat() const { return ge::FORMAT_ND; }

private:
    ge::DataType type_ = ge::DT_UNDEFINED;
};

}  // namespace gert

namespace op_runtime {

// What the runtime knows of an argument; the vendor's classes are views of it.
struct Argument {
    bool present = false;
    gert::StorageShape shape;
    gert::CompileTimeTensorDesc description;
    const void* host_data = nullptr;  // Set only for a ValueDepend input: the rest stay on the card.
    size_t slot = 0;                  // Its place in the OpDef. The tensors of a dynamic input share one.
};

}  // namespace op_runtime

namespace gert {

class Tensor {
public:
    explicit Tensor(const op_runtime::Argument& argument) : argument_(&argument) {}

    const StorageShape& GetShape() const { return argument_->shape; }
    const Shape& GetStorageShape() const { return GetShape().GetStorageShape(); }
    const Shape& GetOriginShape() const { return GetStorageShape(); }
    int64_t GetShapeSize() const { return GetStorageShape().GetShapeSize(); }
    ge::DataType GetDataType() const { return argument_->description.GetDataType(); }
    ge::Format GetStorageFormat() const { return argument_->description.GetStorageFormat(); }
    ge::Format GetOriginFormat() const { return GetStorageFormat(); }
    template <typename T>
    const T* GetData() const {
        return static_cast<const T*>(argument_->host_data);
    }

private:
    const op_runtime::Argument* argument_;
};

}  // namespace gert
