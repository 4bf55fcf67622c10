// The scalar unit's own functions.
#pragma once

#include <cmath>

#include "tensor.h"

// Built into the device compiler. Being variadic, they give way to a kernel's own functions of these names.
template <typename T, typename... U>
constexpr auto min(T a, U... b) -> std::enable_if_t<sizeof...(U) == 1, std::common_type_t<T, U...>> {
    using Common = std::common_type_t<T, U...>;
    return (Common(a) < Common(b...)) ? Common(a) : Common(b...);
}
template <typename T, typename... U>
constexpr auto max(T a, U... b) -> std::enable_if_t<sizeof...(U) == 1, std::common_type_t<T, U...>> {
    using Common = std::common_type_t<T, U...>;
    return (Common(a) > Common(b...)) ? Common(a) : Common(b...);
}
using std::abs;
using std::sqrt;
inline int64_t clz(uint64_t value) { return value == 0 ? 64 : __builtin_clzll(value); }

namespace ascendsim {

template <typename T>
T update(const Call& call, T* address, Update how, T value = {}, T compared = {}) {
    AscendC::GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(address);
    const uint64_t old = update_uncached(call, at(tensor), how, bits_of(value), bits_of(compared));
    std::memcpy(static_cast<void*>(&value), &old, sizeof(T));
    return value;
}

}  // namespace ascendsim

namespace AscendC {

inline int64_t CountLeadingZero(uint64_t valueIn) { return clz(valueIn); }
inline int64_t ScalarCountLeadingZero(uint64_t valueIn) { return clz(valueIn); }
inline int64_t CountBitsCntSameAsSignBit(int64_t valueIn) {
    return valueIn == 0 || valueIn == -1 ? -1 : __builtin_clrsbll(valueIn);
}
template <int countValue>
int64_t GetBitCount(uint64_t valueIn) {
    return __builtin_popcountll(countValue == 1 ? valueIn : ~valueIn);
}
template <int countValue>
int64_t GetSFFValue(uint64_t valueIn) {
    return __builtin_ffsll(static_cast<int64_t>(countValue == 1 ? valueIn : ~valueIn)) - 1;
}
template <int countValue>
int64_t ScalarGetCountOfValue(uint64_t valueIn) {
    return GetBitCount<countValue>(valueIn);
}
template <int countValue>
int64_t ScalarGetSFFValue(uint64_t valueIn) {
    return GetSFFValue<countValue>(valueIn);
}

inline float ToFloat(const bfloat16_t& bVal) { return bVal; }
inline bfloat16_t ToBfloat16(const float& fVal) { return fVal; }
inline float Cast(const bfloat16_t& bVal) { return bVal; }
inline bfloat16_t Cast(const float& fVal) { return fVal; }

template <typename T, typename U, RoundMode roundMode>
U ScalarCast(T valueIn, ASCENDSIM_SITE) {
    using namespace ascendsim;
    U result;
    cast_scalar({"ScalarCast", site}, &result, dtype_of<U>(), &valueIn, dtype_of<T>(),
                static_cast<Rounding>(roundMode));
    return result;
}
template <typename T, typename U, RoundMode roundMode>
U Cast(T valueIn, ASCENDSIM_SITE) {
    return ScalarCast<T, U, roundMode>(valueIn, site);
}

inline void Trap(ASCENDSIM_SITE) { ascendsim::reject({"Trap", site}, "the kernel stopped itself"); }

template <typename T>
T ReadGmByPassDCache(T* addr, ASCENDSIM_SITE) {
    return ascendsim::update({"ReadGmByPassDCache", site}, addr, ascendsim::Update::kLoad);
}
template <typename T>
void WriteGmByPassDCache(T* addr, T value, ASCENDSIM_SITE) {
    ascendsim::update({"WriteGmByPassDCache", site}, addr, ascendsim::Update::kStore, value);
}

#if __NPU_ARCH__ == 3510
#define ASCENDSIM_ATOMIC(Name, how)                                                      \
    template <typename T>                                                                \
    T Name(T* address, T value, ASCENDSIM_SITE) {                                        \
        return ascendsim::update({#Name, site}, address, ascendsim::Update::how, value); \
    }
ASCENDSIM_ATOMIC(AtomicAdd, kAdd)
ASCENDSIM_ATOMIC(AtomicMax, kMax)
ASCENDSIM_ATOMIC(AtomicMin, kMin)
ASCENDSIM_ATOMIC(AtomicExch, kSwap)
#undef ASCENDSIM_ATOMIC

template <typename T>
T AtomicCas(T* address, T value1, T value2, ASCENDSIM_SITE) {
    return ascendsim::update({"AtomicCas", site}, address, ascendsim::Update::kSwapIfEqual, value2, value1);
}
#endif

#define ASCENDSIM_DUMP(Tensor)                                                                                     \
    template <typename T>                                                                                          \
    void DumpTensor(const Tensor<T>& tensor, uint32_t desc, uint32_t dumpSize, const ShapeInfo& shapeInfo = {},    \
                    ASCENDSIM_SITE) {                                                                              \
        const uint32_t last = shapeInfo.shapeDim == 0 ? 0 : shapeInfo.shape[shapeInfo.shapeDim - 1];               \
        ascendsim::dump({"DumpTensor", site}, ascendsim::at(tensor), desc, dumpSize, last == 0 ? dumpSize : last); \
    }                                                                                                              \
    template <typename T>                                                                                          \
    void DumpAccChkPoint(const Tensor<T>& tensor, uint32_t index, uint32_t countOff, uint32_t dumpSize,            \
                         ASCENDSIM_SITE) {                                                                         \
        DumpTensor(tensor[countOff], index, dumpSize, {}, site);                                                   \
    }
ASCENDSIM_DUMP(LocalTensor)
ASCENDSIM_DUMP(GlobalTensor)
#undef ASCENDSIM_DUMP

template <typename T>
struct NumericLimits {
    static T Max() { return of(std::numeric_limits<T>::max(), 0x7BFF, 0x7F7F); }
    static T Lowest() { return of(std::numeric_limits<T>::lowest(), 0xFBFF, 0xFF7F); }
    static T Min() { return of(std::numeric_limits<T>::min(), 0x0400, 0x0080); }
    static T DeNormMin() { return of(std::numeric_limits<T>::denorm_min(), 1, 1); }
    static T Infinity() { return std::numeric_limits<float>::infinity(); }
    static T NegativeInfinity() { return -std::numeric_limits<float>::infinity(); }
    static T QuietNaN() { return std::numeric_limits<float>::quiet_NaN(); }

private:
    static T of(T built_in, uint16_t as_half, uint16_t as_bf16) {
        if constexpr (std::is_arithmetic_v<T>)
            return built_in;
        else
            return ascendsim::bit_cast<T>(std::is_same_v<T, half> ? as_half : as_bf16);
    }
};

}  // namespace AscendC
