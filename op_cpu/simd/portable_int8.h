// What the int8 operators need of a level, on 128-bit vectors. This file documents the operations.
#pragma once

#if defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "op_cpu/simd/portable.h"

namespace aa::cpu {

struct PortableInt8 : Portable {
    using Shorts = int16_t __attribute__((vector_size(16)));

    // An int8 product keeps kTileRows x kTileVectors accumulators in registers.
    static constexpr int kTileRows = 4;
#ifdef __aarch64__
    static constexpr int kTileVectors = 4;
#else
    static constexpr int kTileVectors = 2;
#endif
    // Whether add_quads takes unsigned bytes above 127.
    static constexpr bool kHasFullQuads = false;
    // Whether the level multiplies signed bytes by signed bytes, with the operations that neon.h documents.
    static constexpr bool kHasSignedQuads = false;

    // Adds each word's two products of int16. Compilers do not find these instructions.
    static AA_INLINE Ints add_pairs(Ints sum, Words a, Words b) {
#if defined(__SSE2__)
        return sum + bit_cast<Ints>(_mm_madd_epi16(bit_cast<__m128i>(a), bit_cast<__m128i>(b)));
#elif defined(__aarch64__)
        const auto x = bit_cast<int16x8_t>(a);
        const auto y = bit_cast<int16x8_t>(b);
        return sum + vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
#else
        return sum + (bit_cast<Ints>(a << 16) >> 16) * (bit_cast<Ints>(b << 16) >> 16) +
               (bit_cast<Ints>(a) >> 16) * (bit_cast<Ints>(b) >> 16);
#endif
    }

    // Adds each word's four products of an unsigned and a signed byte.
    static AA_INLINE Ints add_quads(Ints sum, Words unsigned_bytes, Words signed_bytes) {
        const auto even = bit_cast<Words>(bit_cast<Shorts>(signed_bytes << 8) >> 8);
        const auto odd = bit_cast<Words>(bit_cast<Shorts>(signed_bytes) >> 8);
        return add_pairs(add_pairs(sum, unsigned_bytes & 0x00ff00ffU, even), (unsigned_bytes >> 8) & 0x00ff00ffU, odd);
    }

    // Stores the sum over the lanes of each vector.
    template <class Scalar, class Vector>
    static AA_INLINE void store_totals(Scalar* to, const Vector (&sums)[4]) {
        AA_UNROLL
        for (int i = 0; i < 4; ++i) to[i] = sums[i][0] + sums[i][1] + sums[i][2] + sums[i][3];
    }

    // Reads an int8 for each lane from each of two rows, and makes them a word of two int16.
    static AA_INLINE Words interleave(const char* first, const char* second) {
#if defined(__SSE2__)
        const __m128i pairs =
            _mm_unpacklo_epi8(_mm_cvtsi32_si128(load<int32_t>(first)), _mm_cvtsi32_si128(load<int32_t>(second)));
        const auto high = bit_cast<Shorts>(_mm_unpacklo_epi8(pairs, pairs));
#else
        const auto high = bit_cast<Shorts>(load_bytes(first) << 8 | load_bytes(second) << 24);
#endif
        return bit_cast<Words>(high >> 8);
    }

    // Reads fewer bytes than a vector holds, and fills up with zeros.
    static AA_INLINE Words load_first(const void* from, int bytes) {
        Words words = {};
        __builtin_memcpy(&words, from, bytes);
        return words;
    }

    // These move one element for each lane. The stores keep a lane's low bits.
    static AA_INLINE Words load_bytes(const void* from) { return __builtin_convertvector(load<Bytes>(from), Words); }
    static AA_INLINE Words load_halves(const void* from) { return __builtin_convertvector(load<Halves>(from), Words); }
    static AA_INLINE Floats load_fp16(const void* from) { return widen_fp16_bits<Floats>(load_halves(from)); }
    static AA_INLINE Ints load_int8(const void* from) { return bit_cast<Ints>(load_bytes(from) << 24) >> 24; }
    // A 256th of each e4m3, which saves a multiplication where a scale follows.
    static AA_INLINE Floats load_fp8_256th(const void* from) {
        return widen_fp16_bits<Floats>(fp8_as_fp16_bits(bit_cast<Words>(load_int8(from))));
    }
    static AA_INLINE void store_bytes(void* to, Ints x) { store(to, __builtin_convertvector(x, Bytes)); }
    static AA_INLINE void store_halves(void* to, Words x) { store(to, __builtin_convertvector(x, Halves)); }
    static AA_INLINE void store_fp16(void* to, Floats x) {
        store(to, Halves{to_fp16(x[0]), to_fp16(x[1]), to_fp16(x[2]), to_fp16(x[3])});
    }

    // Stores two vectors of 0..32767 as int16.
    static AA_INLINE void store_probs(void* to, Ints first, Ints second) {
        using Eight = int32_t __attribute__((vector_size(32)));
        const Ints both[2] = {first, second};
        Eight all;
        __builtin_memcpy(&all, both, sizeof(all));
        store(to, __builtin_convertvector(all, Shorts));
    }

    // To nearest, ties to even, for magnitudes below 2^22.
    static AA_INLINE Ints round(Floats x) {
        constexpr float kShift = 0x1.8p23F;  // Floats next to it are one apart.
        return bit_cast<Ints>(bit_cast<Words>(x + kShift) - bit_cast<uint32_t>(kShift));
    }

    // b where either is NaN.
    static AA_INLINE Floats max(Floats a, Floats b) { return a > b ? a : b; }
    static AA_INLINE Floats min(Floats a, Floats b) { return a < b ? a : b; }

    // x - floor(x), and y * 2^floor(x), or 0 where x < least. Both are for x in -126..0.
    static AA_INLINE Floats fraction(Floats x) { return x - __builtin_convertvector(floor(x), Floats); }
    static AA_INLINE Floats scale(Floats y, Floats x, float least) {
        return x < least ? Floats{} : y * bit_cast<Floats>((bit_cast<Words>(floor(x)) + 127U) << 23);
    }

    // Lane i takes lane i ^ kDistance.
    template <int kDistance>
    static AA_INLINE Floats exchange(Floats x) {
        return Floats{x[0 ^ kDistance], x[1 ^ kDistance], x[2 ^ kDistance], x[3 ^ kDistance]};
    }

    static AA_INLINE Mask exceeds(Floats a, Floats b) { return a > b; }
    static AA_INLINE bool any(Mask mask) { return (mask[0] | mask[1] | mask[2] | mask[3]) != 0; }

private:
    using Bytes = uint8_t __attribute__((vector_size(4)));
    using Halves = uint16_t __attribute__((vector_size(8)));

    static AA_INLINE Ints floor(Floats x) {
        const Ints nearest = round(x);
        return nearest + (__builtin_convertvector(nearest, Floats) > x);
    }
};

}  // namespace aa::cpu
