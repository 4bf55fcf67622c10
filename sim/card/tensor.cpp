#include "tensor.h"

#include <cstring>
#include <numeric>

#include "../core/text.h"
#include "ascendsim/float16.h"
#include "card.h"

namespace ascendsim::card {
namespace {

constexpr size_t kAlignment = 512;

template <typename T>
Number read(const uint8_t* element) {
    T value;
    std::memcpy(static_cast<void*>(&value), element, sizeof(T));
    return static_cast<Number>(value);
}

template <typename T>
void write(uint8_t* element, Number number) {
    T value;
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
        // Integers wrap. What is not finite, or too large for any of them, becomes 0.
        value = static_cast<T>(number > -0x1p64L && number < 0x1p64L ? static_cast<__int128>(number) : 0);
    } else {
        value = static_cast<T>(number);
    }
    std::memcpy(element, &value, sizeof(T));
}

struct Element {
    int64_t bytes;
    Number (*read)(const uint8_t*);
    void (*write)(uint8_t*, Number);
};

template <typename T>
constexpr Element kElement{sizeof(T), read<T>, write<T>};

Element element_of(ge::DataType dtype) {
    switch (dtype) {
#define ROW(cann_name, code, torch_name, bytes, type, name) \
    case ge::DT_##cann_name:                                \
        return kElement<type>;
        OP_RUNTIME_DTYPES(ROW)
#undef ROW
        default:
            throw Failure(kNotOffered, text("the simulated card does not offer aclDataType ", int{dtype}));
    }
}

// In bytes, for each axis of `shape`.
std::vector<int64_t> broadcast_strides(const Tensor& tensor, const std::vector<int64_t>& shape) {
    std::vector<int64_t> strides(shape.size());
    for (size_t back = 1; back <= tensor.shape.size(); ++back) {
        const size_t axis = tensor.shape.size() - back;
        if (tensor.shape[axis] == 1) continue;
        if (back > shape.size() || tensor.shape[axis] != shape[shape.size() - back]) {
            throw Failure(kInvalidParameter, "the source's shape does not broadcast to the destination's");
        }
        strides[shape.size() - back] = tensor.strides[axis] * element_of(tensor.dtype).bytes;
    }
    return strides;
}

}  // namespace

Tensor Tensor::allocate(const std::vector<int64_t>& shape, ge::DataType dtype) {
    Tensor made{shape, std::vector<int64_t>(shape.size(), 1), dtype, nullptr, nullptr};
    for (size_t axis = shape.size(); axis > 1; --axis)
        made.strides[axis - 2] = made.strides[axis - 1] * shape[axis - 1];
    // Aligned like the card's allocations, since the modelled time depends on it.
    made.owned.reset(new uint8_t[made.count() * element_of(dtype).bytes + kAlignment]);
    made.data = made.owned.get() + (-reinterpret_cast<uintptr_t>(made.owned.get()) % kAlignment);
    return made;
}

Tensor Tensor::scalar(Number value, ge::DataType dtype) {
    Tensor made = allocate({}, dtype);
    element_of(dtype).write(made.data, value);
    return made;
}

int64_t Tensor::count() const { return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>()); }

bool Tensor::is_contiguous(size_t from_axis) const {
    int64_t dense = 1;
    for (size_t axis = shape.size(); axis > from_axis && count() > 0; --axis) {
        if (shape[axis - 1] != 1 && strides[axis - 1] != dense) return false;
        dense *= shape[axis - 1];
    }
    return true;
}

Number Tensor::first() const { return element_of(dtype).read(data); }

void check_copy(const Tensor& to, const Tensor& from) {
    element_of(to.dtype);
    element_of(from.dtype);
    broadcast_strides(from, to.shape);
}

void copy(const Tensor& to, const Tensor& from, const std::function<Number(Number)>& change) {
    if (to.count() == 0) return;
    const Element out = element_of(to.dtype);
    const Element in = element_of(from.dtype);
    const std::vector<int64_t> out_strides = broadcast_strides(to, to.shape);
    const std::vector<int64_t> in_strides = broadcast_strides(from, to.shape);
    const bool keeps_bits = to.dtype == from.dtype && !change;
    // Trailing axes that are dense on both sides move as one piece.
    size_t outer_axes = to.shape.size();
    int64_t piece = out.bytes;
    while (keeps_bits && outer_axes > 0 && out_strides[outer_axes - 1] == piece &&
           in_strides[outer_axes - 1] == piece) {
        piece *= to.shape[--outer_axes];
    }
    const auto visit = [&](const auto& self, size_t axis, uint8_t* target, const uint8_t* source) -> void {
        if (axis < outer_axes) {
            for (int64_t i = 0; i < to.shape[axis]; ++i) {
                self(self, axis + 1, target + i * out_strides[axis], source + i * in_strides[axis]);
            }
        } else if (keeps_bits) {
            std::memmove(target, source, piece);
        } else {
            out.write(target, change ? change(in.read(source)) : in.read(source));
        }
    };
    visit(visit, 0, to.data, from.data);
}

CANN_API Tensor* aclCreateTensor(const int64_t* shape, uint64_t rank, ge::DataType dtype, const int64_t* strides,
                                 int64_t offset, int32_t /*format*/, const int64_t* /*storage_shape*/,
                                 uint64_t /*storage_rank*/, uint8_t* storage) {
    uint8_t* data = storage == nullptr ? nullptr : storage + offset * ge::GetSizeByDataType(dtype);
    return new Tensor{{shape, shape + rank}, {strides, strides + rank}, dtype, data, nullptr};
}

CANN_API Status aclGetDataType(const Tensor* tensor, ge::DataType* dtype) {
    if (tensor == nullptr || dtype == nullptr) return kNullParameter;
    *dtype = tensor->dtype;
    return kOk;
}

CANN_API Tensor* aclCreateScalar(uint8_t* value, ge::DataType dtype) {
    Tensor* made = nullptr;
    guarded([&] { made = new Tensor(Tensor::scalar(element_of(dtype).read(value), dtype)); });
    return made;
}

CANN_API Status aclDestroyTensor(const Tensor* tensor) {
    delete tensor;
    return kOk;
}

CANN_API Status aclDestroyScalar(const Tensor* scalar) { return aclDestroyTensor(scalar); }

}  // namespace ascendsim::card
