// The 950's register API: two registers that act as one, for 64-bit integers. They load, store and compute by lanes.
#pragma once

#include "types.h"

namespace AscendC::Reg {

// The card keeps the lanes' lower words in one register. Here each takes half of the lanes, so kernels get no `reg`.
template <typename T>
struct RegTensor<T, RegTraitNumTwo> {
    static_assert(sizeof(T) == 8, "Only 64-bit types come in pairs of registers");
    using ActualT = T;
    static constexpr RegTrait trait = RegTraitNumTwo;

    RegTensor() { halves[1].is_second = true; }

    RegTensor<T> halves[2];
};

}  // namespace AscendC::Reg

namespace ascendsim {

template <typename T>
using RegisterPair = AscendC::Reg::RegTensor<T, AscendC::Reg::RegTraitNumTwo>;

template <typename Held>
constexpr bool kIsPair = false;
template <typename T>
inline constexpr bool kIsPair<RegisterPair<T>> = true;

// A scalar is the same for both halves.
template <typename Held>
auto& half_of(Held& held, int half) {
    if constexpr (kIsPair<std::remove_const_t<Held>>)
        return held.halves[half];
    else
        return held;
}

// A pair's mask has four bits for each lane.
inline VectorRegister half_mask(const Call& call, const VectorRegister& mask, int half) {
    VectorRegister part;
    register_shuffle(call, {half == 0 ? Shuffle::kUnpackLow : Shuffle::kUnpackHigh, DType::kUint8, {&part}, {&mask}});
    return part;
}

template <typename T>
void register_load(const Call& call, RegisterPair<T>& dst, std::nullptr_t, int64_t address, Distribution distribution) {
    if (distribution.kind != Distribution::kPlain) reject(call, "a pair of registers has only DIST_NORM");
    for (const int half : {0, 1})
        register_load(call, dst.halves[half], nullptr, address + half * kRepeatBytes, distribution);
}

template <typename T>
void register_store(const Call& call, int64_t address, const RegisterPair<T>& src, std::nullptr_t,
                    const VectorRegister& mask, Distribution distribution) {
    if (distribution.kind != Distribution::kPlain) reject(call, "a pair of registers has only DIST_NORM");
    for (const int half : {0, 1}) {
        register_store(call, address + half * kRepeatBytes, src.halves[half], nullptr, half_mask(call, mask, half),
                       distribution);
    }
}

}  // namespace ascendsim
