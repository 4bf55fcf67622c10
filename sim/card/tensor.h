// aclTensor: a strided view of device memory. An aclScalar is a tensor without axes that owns its element.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "graph/types.h"

namespace ascendsim::card {

// Holds every int64 and every double exactly.
using Number = long double;

struct Tensor {
    std::vector<int64_t> shape;
    std::vector<int64_t> strides;
    ge::DataType dtype;
    uint8_t* data;
    std::shared_ptr<uint8_t[]> owned;

    // Contiguous, with memory of its own.
    static Tensor allocate(const std::vector<int64_t>& shape, ge::DataType dtype);
    static Tensor scalar(Number value, ge::DataType dtype);

    int64_t count() const;
    bool is_contiguous(size_t from_axis = 0) const;
    Number first() const;
};

// Refuses a dtype that the card does not offer, and a `from` that does not broadcast to `to`.
void check_copy(const Tensor& to, const Tensor& from);

// Broadcasts and converts, through `change` if it is given.
void copy(const Tensor& to, const Tensor& from, const std::function<Number(Number)>& change = nullptr);

}  // namespace ascendsim::card
