// Dynamic inputs.
#pragma once

#include "tensor.h"

namespace AscendC {

template <typename T>
class TensorDesc {
public:
    void SetShapeAddr(uint64_t* shapePtr) { shape_ = shapePtr; }
    uint64_t GetDim() const { return rank_; }
    uint64_t GetIndex() const { return index_; }
    uint64_t GetShape(uint32_t offset) const { return shape_[offset]; }
    T* GetDataPtr() const { return data_; }
    GlobalTensor<T> GetDataObj() const {
        uint64_t size = 1;
        for (uint32_t axis = 0; axis < rank_; ++axis) size *= shape_[axis];
        GlobalTensor<T> tensor;
        tensor.SetGlobalBuffer(data_, size);
        return tensor;
    }

private:
    friend class ListTensorDesc;
    uint32_t rank_ = 0;
    uint32_t index_ = 0;
    uint64_t* shape_ = nullptr;
    T* data_ = nullptr;
};

// Word 0 is the offset of the addresses. Each tensor then has a word with its rank and index, and its shape.
class ListTensorDesc {
public:
    ListTensorDesc() = default;
    explicit ListTensorDesc(void* data, uint32_t = 0, uint32_t = 0) { Init(data); }
    void Init(void* data, uint32_t = 0, uint32_t = 0) { words_.SetGlobalBuffer(static_cast<uint64_t*>(data)); }

    uint32_t GetSize(ASCENDSIM_SITE) const {
        const uint64_t first = words_.GetValue(1, site);
        return first >> 32 != 0 ? first >> 32 : (words_.GetValue(0, site) / 8 - 1) / words_of(first);
    }
    template <typename T>
    T* GetDataPtr(uint32_t index, ASCENDSIM_SITE) const {
        return ascendsim::bit_cast<T*>(words_.GetValue(words_.GetValue(0, site) / 8 + index, site));
    }
    template <typename T>
    void GetDesc(TensorDesc<T>& desc, uint32_t index, ASCENDSIM_SITE) const {
        const uint64_t first = words_.GetValue(1, site);
        desc.rank_ = static_cast<uint32_t>(first);
        desc.index_ = index;
        desc.data_ = GetDataPtr<T>(index, site);
        if (desc.shape_ == nullptr) ascendsim::reject({"GetDesc", site}, "the TensorDesc needs SetShapeAddr first");
        for (uint32_t axis = 0; axis < desc.rank_; ++axis)
            desc.shape_[axis] = words_.GetValue(2 + index * words_of(first) + axis, site);
    }

private:
    static uint64_t words_of(uint64_t header) {
        return static_cast<uint32_t>(header) == 0 ? 2 : 1 + static_cast<uint32_t>(header);
    }

    GlobalTensor<uint64_t> words_;
};

}  // namespace AscendC
