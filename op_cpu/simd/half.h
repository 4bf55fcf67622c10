// Conversions between fp32 and the narrower floating formats, without hardware support.
#pragma once

#include <cstdint>

#include "op_cpu/simd/vector.h"

namespace aa::cpu {

// Takes one fp16 in the low half of each word. Serves scalars and vectors alike.
template <class Floats, class Words>
AA_INLINE Floats widen_fp16_bits(Words half) {
    constexpr uint32_t kRebias = (127U - 15U) << 23;
    const Words magnitude = half & 0x7fffU;
    const Words normal = (magnitude << 13) + kRebias;
    // A subnormal is read with an implicit one, which is then subtracted; fp32 subnormals would be slow.
    const auto subnormal = bit_cast<Words>(bit_cast<Floats>(normal + (1U << 23)) - 0x1p-14F);
    const Words finite = magnitude < 0x400U ? subnormal : normal;
    const Words widened = magnitude >= 0x7c00U ? normal + kRebias : finite;
    return bit_cast<Floats>(widened | ((half & 0x8000U) << 16));
}

// Takes a sign-extended e4m3 in each lane, and gives the fp16 of a 256th of it. Subnormal numbers line up too.
template <class Lanes>
AA_INLINE Lanes fp8_as_fp16_bits(Lanes extended) {
    // The exponent's top bit starts as a copy of the sign. It must end as the carry out of NaN's seven ones.
    const Lanes shifted = extended << 7;
    return shifted ^ ((shifted + 0x80) & 0x4000);
}

AA_INLINE float from_fp16(uint16_t half) { return widen_fp16_bits<float>(uint32_t{half}); }

AA_INLINE float from_bf16(uint16_t half) { return bit_cast<float>(uint32_t{half} << 16); }

// Rounds to nearest, ties to even.
AA_INLINE uint16_t to_bf16(float value) {
    const auto bits = bit_cast<uint32_t>(value);
    if ((bits & 0x7fffffffU) > 0x7f800000U) return 0x7fc0;
    return static_cast<uint16_t>((bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16);
}

// Rounds to nearest, ties to even.
AA_INLINE uint16_t to_fp16(float value) {
    const uint32_t sign = (bit_cast<uint32_t>(value) >> 16) & 0x8000U;
    const uint32_t magnitude = bit_cast<uint32_t>(value) & 0x7fffffffU;
    if (magnitude > 0x7f800000U) return 0x7e00;
    if (magnitude >= bit_cast<uint32_t>(65536.0F)) return static_cast<uint16_t>(sign | 0x7c00U);
    if (magnitude < bit_cast<uint32_t>(0x1p-14F)) {
        // Floats next to 0.5 are as far apart as fp16 subnormals, so the addition does the rounding.
        const auto shifted = bit_cast<uint32_t>(bit_cast<float>(magnitude) + 0.5F);
        return static_cast<uint16_t>(sign | (shifted - bit_cast<uint32_t>(0.5F)));
    }
    const uint32_t rebiased = magnitude - ((127U - 15U) << 23);
    return static_cast<uint16_t>(sign | ((rebiased + 0xfffU + ((rebiased >> 13) & 1U)) >> 13));
}

}  // namespace aa::cpu
