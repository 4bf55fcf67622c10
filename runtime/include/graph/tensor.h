#pragma once

#include <utility>
#include <vector>

#include "graph/types.h"

namespace ge {

// As the high-level API's tiling functions take it.
class Shape {
public:
    explicit Shape(std::vector<int64_t> dims = {}) : dims_(std::move(dims)) {}

    std::vector<int64_t> GetDims() const { return dims_; }
    std::size_t GetDimNum() const { return dims_.size(); }
    int64_t GetDim(std::size_t idx) const { return idx < dims_.size() ? dims_[idx] : 0; }
    int64_t GetShapeSize() const {
        int64_t size = dims_.empty() ? 0 : 1;
        for (const int64_t dim : dims_) size *= dim;
        return size;
    }

private:
    std::vector<int64_t> dims_;
};

}  // namespace ge
