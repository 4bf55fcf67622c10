// Mmad.
#pragma once

#include "load_data.h"

namespace AscendC {

struct MmadParams {
    MmadParams() = default;
    MmadParams(uint16_t mIn, uint16_t nIn, uint16_t kIn, uint8_t unit, bool source, bool initVal)
        : m(mIn), n(nIn), k(kIn), unitFlag(unit), cmatrixSource(source), cmatrixInitVal(initVal) {}
    // The last four act only on older chips.
    MmadParams(uint16_t mIn, uint16_t nIn, uint16_t kIn, bool bias, int32_t, bool, bool, bool)
        : m(mIn), n(nIn), k(kIn), isBias(bias) {}
    uint16_t m = 0;
    uint16_t n = 0;
    uint16_t k = 0;
    bool isBias = false;
    uint8_t unitFlag = 0;
    bool kDirectionAlign = false;
    bool cmatrixSource = false;
    bool cmatrixInitVal = true;
#if __NPU_ARCH__ == 3510
    bool disableGemv = false;
#endif
};

}  // namespace AscendC

namespace ascendsim {

inline void mmad(const Call& call, const Address& c, const Address& a, const Address& b, Address bias,
                 const AscendC::MmadParams& params, MatrixProduct::Form form) {
    require_range(call, "m", params.m, 0, 4095);
    require_range(call, "n", params.n, 0, 4095);
    require_range(call, "k", params.k, 0, 4095);
    const bool starts_from_zero = params.cmatrixInitVal && !params.isBias;
    if (starts_from_zero) {
        bias = {};
    } else if (params.cmatrixSource && bias.memory == Memory::kNone) {
        // Without an argument, the bias lies at the start of its table.
        bias.memory = Memory::kBias;
        bias.end = memory_bytes(Memory::kBias);
    }
    bool a_is_vector = params.m == 1;
#if __NPU_ARCH__ == 3510
    a_is_vector &= !params.disableGemv;
#endif
    multiply(call, {c, a, b, bias, params.m, params.n, params.k, !starts_from_zero, a_is_vector,
                    params.kDirectionAlign && kChip.obeys_k_direction_align, params.unitFlag, form});
}

// With these types, Mmad is MmadMx.
template <typename T>
constexpr MatrixProduct::Form kFormOf =
    AscendC::SupportType<T, fp4x2_e2m1_t, fp4x2_e1m2_t, mx_fp8_e4m3_t, mx_fp8_e5m2_t>() ? MatrixProduct::kScaled
                                                                                        : MatrixProduct::kPlain;

}  // namespace ascendsim

namespace AscendC {

#define ASCENDSIM_MMAD(Name, form)                                                               \
    template <typename T, typename U, typename S>                                                \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<S>& filter, \
              const MmadParams& mmadParams, ASCENDSIM_SITE) {                                    \
        using namespace ascendsim;                                                               \
        static_cast<void>(kUsesCube<T>);                                                         \
        mmad({#Name, site}, at(dst), at(fm), at(filter), {}, mmadParams, form);                  \
    }                                                                                            \
    template <typename T, typename U, typename S>                                                \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<S>& filter, \
              const LocalTensor<T>& bias, const MmadParams& mmadParams, ASCENDSIM_SITE) {        \
        using namespace ascendsim;                                                               \
        static_cast<void>(kUsesCube<T>);                                                         \
        mmad({#Name, site}, at(dst), at(fm), at(filter), at(bias), mmadParams, form);            \
    }
ASCENDSIM_MMAD(Mmad, kFormOf<U>)
#if __NPU_ARCH__ == 3510
ASCENDSIM_MMAD(MmadMx, MatrixProduct::kScaled)
#else
template <typename T = int32_t, typename U = int8_t>
void MmadWithSparse(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<U>& filter,
                    const MmadParams& mmadParams, ASCENDSIM_SITE) {
    using namespace ascendsim;
    static_assert(std::is_same_v<U, int8_t>, "Only int8 can be sparse");
    static_cast<void>(kUsesCube<T>);
    mmad({"MmadWithSparse", site}, at(dst), at(fm), at(filter), {}, mmadParams, MatrixProduct::kSparse);
}
#endif
#undef ASCENDSIM_MMAD

// These choose the order in which Mmad fills L0C, which changes no result and is not modelled.
inline void SetMMLayoutTransform(bool) {}
inline void SetMMRowMajor() {}
inline void SetMMColumnMajor() {}

}  // namespace AscendC
