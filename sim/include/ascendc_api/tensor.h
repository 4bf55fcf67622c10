// LocalTensor, GlobalTensor and the allocator for static tensors.
#pragma once

#include "base.h"

namespace AscendC {

enum class TPosition : uint8_t { GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC };
using QuePosition = TPosition;
enum class Hardware : uint8_t { GM, UB, L1, L0A, L0B, L0C, BIAS };
enum class CacheMode : uint8_t { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL };
enum class CacheLine : uint8_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint8_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

}  // namespace AscendC

namespace ascendsim {

constexpr Memory memory_of(AscendC::TPosition position) {
    using M = Memory;
    constexpr M kMemories[] = {M::kGlobal, M::kL1,  M::kL0a,    M::kL1, M::kL0b, M::kL1,
                               M::kBias,   M::kL0c, M::kGlobal, M::kUb, M::kUb,  M::kUb};
    return kMemories[static_cast<int>(position)];
}

// Reaches the tensors' addresses, which the vendor's classes do not offer to kernels.
struct Tensors {
    template <typename Tensor>
    static Address address(const Tensor& tensor) {
        Address address = tensor.address_;
        address.type = dtype_of<typename Tensor::PrimType>();
        return address;
    }
    template <typename Tensor>
    static int64_t start(const Tensor& tensor) {
        return tensor.start_;
    }
};

template <typename Tensor>
Address at(const Tensor& tensor, int64_t bytes = 0) {
    Address address = Tensors::address(tensor);
    address.offset += bytes;
    return address;
}

}  // namespace ascendsim

namespace AscendC {

template <typename T>
class LocalTensor {
public:
    using PrimType = T;

    LocalTensor() = default;
    LocalTensor(TPosition pos, uint32_t addr, uint32_t tileSize, ASCENDSIM_SITE) : start_(addr), position_(pos) {
        address_.memory = ascendsim::memory_of(pos);
        address_.offset = addr;
        address_.end = addr + int64_t{tileSize} * sizeof(T);
        ascendsim::require_fits({"LocalTensor", site}, address_);
    }

    LocalTensor operator[](const uint32_t offset) const {
        LocalTensor rest = *this;
        rest.address_.offset += int64_t{offset} * sizeof(T);
        return rest;
    }
    template <typename U>
    LocalTensor<U> ReinterpretCast() const {
        LocalTensor<U> cast;
        cast.address_ = address_;
        cast.start_ = start_;
        cast.position_ = position_;
        return cast;
    }

    T GetValue(const uint32_t index, ASCENDSIM_SITE) const {
        T value;
        ascendsim::scalar_load({"GetValue", site}, ascendsim::at((*this)[index]), &value, sizeof(T));
        return value;
    }
    template <typename S>
    void SetValue(const uint32_t index, const S value, ASCENDSIM_SITE) const {
        const T converted = static_cast<T>(value);
        ascendsim::scalar_store({"SetValue", site}, ascendsim::at((*this)[index]), &converted, sizeof(T));
    }

    uint32_t GetSize() const { return (address_.end - address_.offset) / sizeof(T); }
    void SetSize(const uint32_t size) { address_.end = address_.offset + int64_t{size} * sizeof(T); }
    uint64_t GetPhyAddr() const { return address_.offset; }
    int32_t GetPosition() const { return static_cast<int32_t>(position_); }

private:
    template <typename>
    friend class LocalTensor;
    friend struct ascendsim::Tensors;

    ascendsim::Address address_;
    int64_t start_ = -1;
    TPosition position_ = TPosition::GM;
};

template <typename T>
class GlobalTensor {
public:
    using PrimType = T;

    GlobalTensor() { address_.memory = ascendsim::Memory::kGlobal; }

    void SetGlobalBuffer(T* buffer, uint64_t bufferSize = 0) {
        address_.base = buffer;
        address_.offset = 0;
        size_ = bufferSize;
    }
    GlobalTensor operator[](const uint64_t offset) const {
        GlobalTensor rest = *this;
        rest.address_.offset = static_cast<int64_t>(address_.offset + offset * sizeof(T));
        rest.size_ = size_ > offset ? size_ - offset : 0;
        return rest;
    }

    T GetValue(const uint64_t offset, ASCENDSIM_SITE) const {
        T value;
        ascendsim::scalar_load({"GetValue", site}, ascendsim::at((*this)[offset]), &value, sizeof(T));
        return value;
    }
    void SetValue(const uint64_t offset, T value, ASCENDSIM_SITE) {
        ascendsim::scalar_store({"SetValue", site}, ascendsim::at((*this)[offset]), &value, sizeof(T));
    }

    uint64_t GetSize() const { return size_; }
    const T* GetPhyAddr() const { return GetPhyAddr(0); }
    T* GetPhyAddr(const uint64_t offset) const {
        return reinterpret_cast<T*>(static_cast<char*>(const_cast<void*>(address_.base)) + address_.offset) + offset;
    }
    void SetL2CacheHint(CacheMode mode) { address_.bypass_l2 = mode == CacheMode::CACHE_MODE_DISABLE; }

private:
    friend struct ascendsim::Tensors;

    ascendsim::Address address_;
    uint64_t size_ = 0;
};

template <typename T, CacheLine entireType, DcciDst dcciDst = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& dst, ASCENDSIM_SITE) {
    const ascendsim::Address line = ascendsim::at(dst);
    if (dcciDst == DcciDst::CACHELINE_UB) return;
    ascendsim::clean_data_cache({"DataCacheCleanAndInvalid", site},
                                entireType == CacheLine::SINGLE_CACHE_LINE ? &line : nullptr);
}

template <Hardware hard = Hardware::UB>
class LocalMemAllocator {
public:
    uint32_t GetCurAddr() const { return next_; }

    template <TPosition pos, typename DataType>
    LocalTensor<DataType> Alloc(uint32_t tileSize, ASCENDSIM_SITE) {
        const LocalTensor<DataType> tensor(pos, next_,
                                           AlignUp(tileSize * sizeof(DataType), ONE_BLK_SIZE) / sizeof(DataType), site);
        next_ += tensor.GetSize() * sizeof(DataType);
        return tensor;
    }
    template <TPosition pos, typename DataType, uint32_t tileSize>
    LocalTensor<DataType> Alloc(ASCENDSIM_SITE) {
        return Alloc<pos, DataType>(tileSize, site);
    }
    template <typename DataType>
    LocalTensor<DataType> Alloc(uint32_t tileSize, ASCENDSIM_SITE) {
        return Alloc<kPositions[static_cast<int>(hard)], DataType>(tileSize, site);
    }
    template <typename DataType, uint32_t tileSize>
    LocalTensor<DataType> Alloc(ASCENDSIM_SITE) {
        return Alloc<DataType>(tileSize, site);
    }

private:
    static constexpr TPosition kPositions[] = {TPosition::GM, TPosition::VECCALC, TPosition::A1, TPosition::A2,
                                               TPosition::B2, TPosition::CO1,     TPosition::C2};
    uint32_t next_ = 0;
};

}  // namespace AscendC
