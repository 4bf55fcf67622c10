// LocalTensor, GlobalTensor and the allocator for static tensors.
#pragma once

#include "ascendsim/register_isa.h"
#include "base.h"

namespace AscendC {

enum class TPosition : uint8_t {
    GM,
    A1,
    A2,
    B1,
    B2,
    C1,
    C2,
    CO1,
    CO2,
    VECIN,
    VECOUT,
    VECCALC,
    C2PIPE2GM,
    TSCM,
    MAX,
    LCM = VECCALC
};
using QuePosition = TPosition;
enum class Hardware : uint8_t { GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF };
enum class CacheMode : uint8_t { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL };
enum class CacheRwMode : uint8_t { READ = 1, WRITE, RW };
enum class CacheLine : uint8_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint8_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC };

// A note that a tensor carries for its kernel.
struct ShapeInfo {
    ShapeInfo() = default;
    ShapeInfo(uint8_t dims, const uint32_t sizes[], uint8_t originalDims, const uint32_t originalSizes[],
              DataFormat format)
        : shapeDim(dims), originalShapeDim(originalDims), dataFormat(format) {
        for (int axis = 0; axis < dims; ++axis) shape[axis] = sizes[axis];
        for (int axis = 0; axis < originalDims; ++axis) originalShape[axis] = originalSizes[axis];
    }
    ShapeInfo(uint8_t dims, const uint32_t sizes[], DataFormat format = DataFormat::ND)
        : ShapeInfo(dims, sizes, dims, sizes, format) {}
    uint8_t shapeDim = 0;
    uint8_t originalShapeDim = 0;
    uint32_t shape[8] = {};
    uint32_t originalShape[8] = {};
    DataFormat dataFormat = DataFormat::ND;
};

struct TBuffAddr {
    uint32_t dataLen = 0;
    uint32_t bufferAddr = 0;
    uint8_t logicPos = 0;
};

}  // namespace AscendC

namespace ascendsim {

constexpr Memory memory_of(AscendC::TPosition position) {
    using M = Memory;
    constexpr M kMemories[] = {M::kGlobal, M::kL1, M::kL0a, M::kL1, M::kL0b,    M::kL1, M::kBias, M::kL0c,
                               M::kGlobal, M::kUb, M::kUb,  M::kUb, M::kScales, M::kL1, M::kNone};
    return kMemories[static_cast<int>(position)];
}

constexpr AscendC::TPosition position_in(Memory memory) {
    int position = 0;
    while (memory_of(static_cast<AscendC::TPosition>(position)) != memory) ++position;
    return static_cast<AscendC::TPosition>(position);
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
struct Expression {
    void (*compute)(const Tensor& dst, const Tensor& left, const Tensor& right);
    Tensor left;
    Tensor right;
};

// What a tensor's operator() gives.
template <typename Tensor>
class Element {
    using T = typename Tensor::PrimType;

public:
    Element(const Tensor& tensor, Site site) : tensor_(tensor), site_(site) {}
    Element(const Element&) = default;
    ~Element() = default;
    operator T() const { return tensor_.GetValue(0, site_); }
    Element& operator=(T value) {
        tensor_.SetValue(0, value, site_);
        return *this;
    }
    Element& operator=(const Element& other) {
        return *this = static_cast<T>(other);
    }  // NOLINT(bugprone-unhandled-self-assignment)

private:
    Tensor tensor_;
    Site site_;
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
        address_.end = addr + ascendsim::bytes_of<T>(tileSize);
        ascendsim::require_fits({"LocalTensor", site}, address_);
    }

    LocalTensor& operator=(const ascendsim::Expression<LocalTensor>& expression) {
        expression.compute(*this, expression.left, expression.right);
        return *this;
    }
    LocalTensor operator[](const uint32_t offset) const {
        LocalTensor rest = *this;
        rest.address_.offset += ascendsim::bytes_of<T>(offset);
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

    ascendsim::Element<LocalTensor> operator()(const uint32_t offset, ASCENDSIM_SITE) const {
        return {(*this)[offset], site};
    }

    void SetAddr(const TBuffAddr& address) {
        position_ = static_cast<TPosition>(address.logicPos);
        address_.memory = ascendsim::memory_of(position_);
        start_ = address_.offset = address.bufferAddr;
        address_.end = address.dataLen == 0 ? ascendsim::memory_bytes(address_.memory) : start_ + address.dataLen;
    }
    // From another tensor's address_.
    void SetAddr(const ascendsim::Address& address) {
        address_ = address;
        start_ = address.offset;
        position_ = ascendsim::position_in(address.memory);
    }
    // The vendor keeps the shape only for its debugger.
    void SetShapeInfo(const ShapeInfo&) {}
    uint32_t GetLength() const { return address_.end - address_.offset; }
    uint32_t GetSize() const { return ascendsim::elements_in<T>(GetLength()); }
    void SetSize(const uint32_t size) { address_.end = address_.offset + ascendsim::bytes_of<T>(size); }
    void SetBufferLen(uint32_t dataLen) { address_.end = address_.offset + dataLen; }
    template <typename S>
    void SetAddrWithOffset(LocalTensor<S>& src, uint32_t offset) {
        *this = src[offset].template ReinterpretCast<T>();
    }
    uint64_t GetPhyAddr(const uint32_t offset = 0) const {
        ascendsim::note_address_taken(address_);
        return (*this)[offset].address_.offset;
    }
    int32_t GetPosition() const { return static_cast<int32_t>(position_); }

    ascendsim::Address address_;  // Public, as the vendor's is.

private:
    template <typename>
    friend class LocalTensor;
    friend struct ascendsim::Tensors;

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
        rest.address_.offset =
            static_cast<int64_t>(address_.offset + (ascendsim::kIsNibble<T> ? offset / 2 : offset * sizeof(T)));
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

    ascendsim::Element<GlobalTensor> operator()(const uint64_t offset, ASCENDSIM_SITE) const {
        return {(*this)[offset], site};
    }
    template <typename U>
    GlobalTensor<U> ReinterpretCast() const {
        GlobalTensor<U> cast;
        cast.address_ = address_;
        cast.size_ = ascendsim::elements_in<U>(ascendsim::bytes_of<T>(size_));
        return cast;
    }

    uint64_t GetSize() const { return size_; }
    const T* GetPhyAddr() const { return GetPhyAddr(0); }
    T* GetPhyAddr(const uint64_t offset) const {
        return reinterpret_cast<T*>(static_cast<char*>(const_cast<void*>(address_.base)) + address_.offset) + offset;
    }
    template <CacheRwMode = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode mode) {
        address_.bypass_l2 = mode == CacheMode::CACHE_MODE_DISABLE;
    }

private:
    template <typename>
    friend class GlobalTensor;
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

// A hint: it changes no value, and the load that follows is timed as if it had not been given.
template <typename T>
void DataCachePreload(const GlobalTensor<uint64_t>&, const T) {}

template <Hardware hard = Hardware::UB>
class LocalMemAllocator {
public:
    uint32_t GetCurAddr() const { return next_; }

    template <TPosition pos, typename DataType>
    LocalTensor<DataType> Alloc(uint32_t tileSize, ASCENDSIM_SITE) {
        const LocalTensor<DataType> tensor(
            pos, next_,
            ascendsim::elements_in<DataType>(AlignUp(ascendsim::bytes_of<DataType>(tileSize), ONE_BLK_SIZE)), site);
        next_ += tensor.GetLength();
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
                                               TPosition::B2, TPosition::CO1,     TPosition::C2, TPosition::C2PIPE2GM};
    uint32_t next_ = 0;
};

}  // namespace AscendC
