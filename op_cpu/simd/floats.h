// Arithmetic on vectors of fp32, and their way to and from the other element types.
#pragma once

#include "op_cpu/simd/vector.h"
#include "op_kernel/common/element.h"

namespace aa::cpu {

constexpr float kInfinity = __builtin_inff();

AA_INLINE constexpr int element_bytes(Element element) {
    if (element == Element::kFloat) return 4;
    return element == Element::kHalf || element == Element::kBf16 ? 2 : 1;
}

template <class Simd>
struct FloatOps {
    using Floats = typename Simd::Floats;
    using Ints = typename Simd::Ints;
    using Words = typename Simd::Words;

    static constexpr int kLanes = Simd::kLanes;
    // Added before truncating, this rounds halves up. 0.5 itself would carry the float just under 0.5 up to 1.
    static constexpr float kUnderHalf = 0x1.fffffep-2F;

    static AA_INLINE Floats all(float value) { return broadcast<Floats>(value); }
    static AA_INLINE Floats from_ints(Ints x) { return __builtin_convertvector(x, Floats); }

    static AA_INLINE Ints lane_indices() {
        static constexpr int32_t kLaneIndices[kMaxLanes] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
        return load<Ints>(kLaneIndices);
    }

    // Keeps the first `count` lanes.
    static AA_INLINE Floats first_or(Floats x, int count, float others) {
        return lane_indices() < count ? x : all(others);
    }

    // For numbers without a sign bit. Their bits order as they do, and NaN wins.
    static AA_INLINE Floats max_magnitude(Floats a, Floats b) {
        const auto a_bits = bit_cast<Ints>(a);
        const auto b_bits = bit_cast<Ints>(b);
        return bit_cast<Floats>(a_bits > b_bits ? a_bits : b_bits);
    }

    static AA_INLINE Floats add(Floats a, Floats b) { return a + b; }

    // Combines all lanes, and leaves the result in each.
    template <Floats (*kCombine)(Floats, Floats), int kDistance = kLanes / 2>
    static AA_INLINE Floats across(Floats x) {
        x = kCombine(x, Simd::template exchange<kDistance>(x));
        if constexpr (kDistance > 1) x = across<kCombine, kDistance / 2>(x);
        return x;
    }

    // For x <= 0. The relative error is under 3e-7 + 1e-7 |x|, and exp(0) is 1. Results under 2^-80 are 0, which
    // keeps slow subnormal numbers out of what follows.
    template <int kCount>
    static AA_INLINE void exp(Floats (&x)[kCount]) {
        // A polynomial for 2^f on 0..1, from its highest term down.
        constexpr float kTerms[] = {1.87757668e-3F, 8.98934009e-3F, 5.58263181e-2F,
                                    2.40153617e-1F, 6.93153073e-1F, 1.0F};
        Floats fractions[kCount];
        Floats y[kCount];
        AA_UNROLL
        for (int i = 0; i < kCount; ++i) {
            x[i] *= 1.44269504F;
            fractions[i] = Simd::fraction(x[i]);
            y[i] = all(kTerms[0]);
        }
        AA_UNROLL
        for (int term = 1; term < 6; ++term) {
            AA_UNROLL
            for (int i = 0; i < kCount; ++i) y[i] = Simd::multiply_add(y[i], fractions[i], all(kTerms[term]));
        }
        AA_UNROLL
        for (int i = 0; i < kCount; ++i) x[i] = Simd::scale(y[i], x[i], -80.0F);
    }

    static AA_INLINE Floats exp(Floats x) {
        Floats one[1] = {x};
        exp(one);
        return one[0];
    }

    // Rounds halves away from zero and saturates. NaN gives 0.
    static AA_INLINE Ints round_to_int8(Floats x) {
        const auto bits = bit_cast<Words>(x);
        const auto magnitude = bit_cast<Floats>(bits & 0x7fffffffU);
        const auto nudge = bit_cast<Floats>((bits & 0x80000000U) | bit_cast<uint32_t>(kUnderHalf));
        const Floats bounded = Simd::max(x < 127.0F ? x : all(127.0F), all(-128.0F));
        return __builtin_convertvector(magnitude <= kInfinity ? bounded + nudge : Floats{}, Ints);
    }

    // The e4m3 in each lane's low byte. Rounds to nearest even, saturates, and keeps NaN.
    static AA_INLINE Ints round_to_fp8(Floats x) {
        const auto bits = bit_cast<Words>(x);
        const auto magnitude = bit_cast<Floats>(bits & 0x7fffffffU);
        const auto saturated = bit_cast<Ints>(Simd::min(all(kLargestFp8), magnitude));
        // NaN's code is the one that 480 would have.
        const auto nan = bit_cast<Ints>(all(480.0F));
        const Ints bounded = saturated < nan ? saturated : nan;
        const auto power = bit_cast<Ints>(Simd::max(bit_cast<Floats>(bounded & 0x7f800000), all(0x1p-6F)));
        // Floats next to 2^20 times the power are as far apart as e4m3 numbers here, so the addition counts steps.
        const auto steps = bit_cast<Ints>(bit_cast<Floats>(bounded) + bit_cast<Floats>(power + (20 << 23)));
        return (steps + (power >> 20) - ((127 - 6) << 3)) | bit_cast<Ints>((bits >> 24) & 0x80U);
    }

    // A boolean is read as an additive mask.
    template <Element kElement>
    static AA_INLINE Floats read(const char* from) {
        if constexpr (kElement == Element::kHalf) return Simd::load_fp16(from);
        if constexpr (kElement == Element::kBf16) return bit_cast<Floats>(Simd::load_halves(from) << 16);
        if constexpr (kElement == Element::kBool) return Simd::load_bytes(from) != 0 ? Floats{} : all(-kInfinity);
        if constexpr (kElement == Element::kInt8) return from_ints(Simd::load_int8(from));
        if constexpr (kElement == Element::kFp8) return Simd::load_fp8_256th(from) * 256.0F;
        if constexpr (kElement == Element::kFloat) return load<Floats>(from);
    }

    // Reads fewer elements than a vector holds, as if zero bytes followed.
    template <Element kElement>
    static AA_INLINE Floats read_first(const char* from, int count) {
        char padded[sizeof(Words)];
        store(padded, Simd::load_first(from, count * element_bytes(kElement)));
        return read<kElement>(padded);
    }

    template <Element kElement>
    static AA_INLINE void write(char* to, Floats x) {
        if constexpr (kElement == Element::kFloat) store(to, x);
        if constexpr (kElement == Element::kHalf) Simd::store_fp16(to, x);
        if constexpr (kElement == Element::kInt8) Simd::store_bytes(to, round_to_int8(x));
        if constexpr (kElement == Element::kFp8) Simd::store_bytes(to, round_to_fp8(x));
        if constexpr (kElement == Element::kBf16) {
            const auto bits = bit_cast<Words>(x);
            const Words rounded = (bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16;
            Simd::store_halves(to,
                               bit_cast<Ints>(bits & 0x7fffffffU) > 0x7f800000 ? broadcast<Words>(0x7fc0U) : rounded);
        }
    }

    // Writes `count` elements, of which `source(i)` gives those from i on.
    template <Element kElement, class Source>
    static AA_INLINE void write_row(char* to, int count, Source source) {
        constexpr int kBytes = element_bytes(kElement);
        int i = 0;
        for (; i + kLanes <= count; i += kLanes) write<kElement>(to + i * kBytes, source(i));
        if (i == count) return;
        char last[sizeof(Floats)];
        write<kElement>(last, source(i));
        __builtin_memcpy(to + i * kBytes, last, (count - i) * kBytes);
    }

    template <class Source>
    static AA_INLINE void write_row(Element element, char* to, int count, Source source) {
        if (element == Element::kFloat) write_row<Element::kFloat>(to, count, source);
        if (element == Element::kHalf) write_row<Element::kHalf>(to, count, source);
        if (element == Element::kBf16) write_row<Element::kBf16>(to, count, source);
        if (element == Element::kInt8) write_row<Element::kInt8>(to, count, source);
    }
};

}  // namespace aa::cpu
