// The 950's register API: its types, and masks.
#pragma once

#include "../reduce.h"

// Registers mark a vector function by their lifetime.
#define __VEC_SCOPE__

namespace AscendC {

enum class ExpAlgo : uint8_t { INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE };
using LnAlgo = ExpAlgo;
using LogAlgo = ExpAlgo;
enum class SqrtAlgo : uint8_t {
    INTRINSIC,
    FAST_INVERSE,
    PRECISION_1ULP_FTZ_TRUE,
    PRECISION_0ULP_FTZ_FALSE,
    PRECISION_1ULP_FTZ_FALSE
};

namespace Reg {

enum class RegLayout : int8_t { UNKNOWN = -1, ZERO, ONE, TWO, THREE };
enum class SatMode : int8_t { UNKNOWN = -1, NO_SAT, SAT };
enum class MaskMergeMode : uint8_t { UNKNOWN, MERGING, ZEROING };
enum class IndexOrder : uint8_t { INCREASE_ORDER, DECREASE_ORDER };
enum class HighLowPart : uint8_t { LOWEST, HIGHEST };
enum class MaskPattern : uint8_t { ALL, VL1, VL2, VL3, VL4, VL8, VL16, VL32, VL64, VL128, M3, M4, H, Q, ALLF };
enum class MemType : uint8_t { VEC_STORE, VEC_LOAD, SCALAR_STORE, SCALAR_LOAD, VEC_ALL, SCALAR_ALL };
using AscendC::ClearSpr;
using AscendC::ReduceType;

struct DefaultType {};

struct RegTrait {
    int REG_NUM = 1;
};
inline constexpr RegTrait RegTraitNumOne{1};
inline constexpr RegTrait RegTraitNumTwo{2};

template <typename T, const RegTrait& regTrait = RegTraitNumOne>
struct RegTensor : ascendsim::VectorRegister {
    static_assert(regTrait.REG_NUM == 1, "The simulator knows pairs of registers only by the name RegTraitNumTwo");
    using ActualT = T;
    static constexpr RegTrait trait = regTrait;
};

struct MaskReg : ascendsim::VectorRegister {};
using UnalignReg = ascendsim::UnalignedRegister;
using UnalignRegForLoad = UnalignReg;
using UnalignRegForStore = UnalignReg;

struct AddrReg {
    int64_t bytes = 0;
};

template <typename T>
AddrReg CreateAddrReg(uint16_t index0, uint32_t stride0, uint16_t index1 = 0, uint32_t stride1 = 0, uint16_t index2 = 0,
                      uint32_t stride2 = 0, uint16_t index3 = 0, uint32_t stride3 = 0) {
    return {int64_t{sizeof(T)} * (index0 * stride0 + index1 * stride1 + index2 * stride2 + index3 * stride3)};
}

template <typename T, const RegTrait& regTrait = RegTraitNumOne>
MaskReg UpdateMask(uint32_t& scalarValue, ASCENDSIM_SITE) {
    constexpr uint32_t kLanes = regTrait.REG_NUM * VECTOR_REG_WIDTH / sizeof(T);
    MaskReg mask;
    ascendsim::make_mask({"UpdateMask", site}, mask, VECTOR_REG_WIDTH / kLanes, scalarValue);
    scalarValue = scalarValue < kLanes ? 0 : scalarValue - kLanes;
    return mask;
}

template <typename T, MaskPattern mode = MaskPattern::ALL, const RegTrait& regTrait = RegTraitNumOne>
MaskReg CreateMask(ASCENDSIM_SITE) {
    constexpr int64_t kLanes = regTrait.REG_NUM * VECTOR_REG_WIDTH / sizeof(T);
    constexpr int64_t kCounts[] = {kLanes, 1, 2, 3, 4, 8, 16, 32, 64, 128, kLanes, kLanes, kLanes / 2, kLanes / 4, 0};
    constexpr int kPeriod = mode == MaskPattern::M3 ? 3 : (mode == MaskPattern::M4 ? 4 : 1);
    MaskReg mask;
    ascendsim::make_mask({"CreateMask", site}, mask, VECTOR_REG_WIDTH / kLanes, kCounts[static_cast<int>(mode)],
                         kPeriod);
    return mask;
}

template <typename T = DefaultType, int16_t offset, typename U>
void MaskGenWithRegTensor(MaskReg& dst, U& srcReg, ASCENDSIM_SITE) {
    constexpr int64_t kElement = sizeof(typename U::ActualT);
    static_assert((kElement == 2 || kElement == 4) && offset >= 0 && offset < 8 * kElement,
                  "The source has 16 parts of 16-bit elements, or 32 of 32-bit ones");
    ascendsim::mask_from_bits({"MaskGenWithRegTensor", site}, dst, srcReg, offset * (VECTOR_REG_WIDTH / kElement),
                              kElement);
}

template <typename T>
MaskReg MoveMask(ASCENDSIM_SITE) {
    using namespace ascendsim;
    const Call call{"MoveMask", site};
    const uint64_t words[] = {read_register(call, Register::kMaskLow), read_register(call, Register::kMaskHigh)};
    MaskReg bits;
    MaskReg mask;
    std::memcpy(bits.data, words, sizeof(words));
    std::memset(bits.state, 0xFF, sizeof(words));
    mask_from_bits(call, mask, bits, 0, sizeof(T));
    return mask;
}

template <MemType src, MemType dst>
void LocalMemBar(ASCENDSIM_SITE) {
    const auto accesses_of = [](MemType type) {
        const bool all = type == MemType::VEC_ALL;
        return ascendsim::Accesses{all || type == MemType::VEC_LOAD, all || type == MemType::VEC_STORE};
    };
    ascendsim::memory_barrier({"LocalMemBar", site}, accesses_of(src), accesses_of(dst));
}

}  // namespace Reg

namespace MicroAPI = Reg;

template <auto function, typename... Arguments>
void VF_CALL(Arguments&&... arguments) {
    function(arguments...);
}

}  // namespace AscendC

template <auto function, typename... Arguments>
void asc_vf_call(Arguments&&... arguments) {
    function(arguments...);
}
