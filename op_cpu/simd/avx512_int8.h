// What the int8 operators need of AVX-512. portable_int8.h documents the operations.
#pragma once

#include <immintrin.h>

#include "op_cpu/simd/avx512.h"
#include "op_cpu/simd/half.h"

namespace aa::cpu {

struct Avx512Int8 : Avx512 {
    using Shorts = int16_t __attribute__((vector_size(64)));

    // 24 accumulators, 4 operands, a broadcast, a product and a constant take 31 registers.
    static constexpr int kTileRows = 6;
    static constexpr int kTileVectors = 4;
    static constexpr bool kHasFullQuads = false;
    static constexpr bool kHasSignedQuads = false;

    static AA_INLINE Ints add_pairs(Ints sum, Words a, Words b) {
        return sum + bit_cast<Ints>(_mm512_madd_epi16(raw(a), raw(b)));
    }

    // The sums of two products saturate at 16 bits, which unsigned bytes up to 127 cannot reach.
    static AA_INLINE Ints add_quads(Ints sum, Words unsigned_bytes, Words signed_bytes) {
        const __m512i pairs = _mm512_maddubs_epi16(raw(unsigned_bytes), raw(signed_bytes));
        return add_pairs(sum, bit_cast<Words>(pairs), broadcast<Words>(0x00010001U));
    }

    template <class Scalar, class Vector>
    static AA_INLINE void store_totals(Scalar* to, const Vector (&sums)[4]) {
        Vector all = add_neighbours(add_neighbours(sums[0], sums[1]), add_neighbours(sums[2], sums[3]));
        all += bit_cast<Vector>(exchange<8>(bit_cast<Floats>(all)));
        all += bit_cast<Vector>(exchange<4>(bit_cast<Floats>(all)));
        store(to, _mm512_castsi512_si128(raw(all)));
    }

    static AA_INLINE Words interleave(const char* first, const char* second) {
        // Each byte goes to the top of its int16. No shuffle crosses a 128-bit lane.
        const __m512i order = raw(Ints{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} * 0x01010101);
        const __m512i a = _mm512_shuffle_epi8(_mm512_broadcast_i32x4(load<__m128i>(first)), order);
        const __m512i b = _mm512_broadcast_i32x4(load<__m128i>(second));
        return bit_cast<Words>(_mm512_srai_epi16(_mm512_mask_shuffle_epi8(a, 0xccccccccccccccccU, b, order), 8));
    }

    static AA_INLINE Words load_first(const void* from, int bytes) {
        return bit_cast<Words>(_mm512_maskz_loadu_epi8((uint64_t{1} << bytes) - 1, from));
    }

    static AA_INLINE Words load_bytes(const void* from) {
        return bit_cast<Words>(_mm512_cvtepu8_epi32(load<__m128i>(from)));
    }
    static AA_INLINE Words load_halves(const void* from) {
        return bit_cast<Words>(_mm512_cvtepu16_epi32(load<__m256i>(from)));
    }
    static AA_INLINE Floats load_fp16(const void* from) { return _mm512_cvtph_ps(load<__m256i>(from)); }
    static AA_INLINE Ints load_int8(const void* from) {
        return bit_cast<Ints>(_mm512_cvtepi8_epi32(load<__m128i>(from)));
    }
    static AA_INLINE Floats load_fp8_256th(const void* from) {
        using Halves = uint16_t __attribute__((vector_size(32)));
        const auto extended = bit_cast<Halves>(_mm256_cvtepi8_epi16(load<__m128i>(from)));
        return _mm512_cvtph_ps(bit_cast<__m256i>(fp8_as_fp16_bits(extended)));
    }
    static AA_INLINE void store_bytes(void* to, Ints x) { store(to, _mm512_cvtepi32_epi8(raw(x))); }
    static AA_INLINE void store_halves(void* to, Words x) { store(to, _mm512_cvtepi32_epi16(raw(x))); }
    static AA_INLINE void store_fp16(void* to, Floats x) { store(to, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)); }

    static AA_INLINE void store_probs(void* to, Ints first, Ints second) {
        // Packing takes four from each vector in turn.
        const __m512i order = _mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7);
        store(to, _mm512_permutexvar_epi64(order, _mm512_packs_epi32(raw(first), raw(second))));
    }

    static AA_INLINE Ints round(Floats x) { return bit_cast<Ints>(_mm512_cvtps_epi32(x)); }
    static AA_INLINE Floats max(Floats a, Floats b) { return _mm512_max_ps(a, b); }
    static AA_INLINE Floats min(Floats a, Floats b) { return _mm512_min_ps(a, b); }

    static AA_INLINE Floats fraction(Floats x) {
        return _mm512_reduce_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
    }
    static AA_INLINE Floats scale(Floats y, Floats x, float least) {
        return _mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(x, _mm512_set1_ps(least), _CMP_NLT_UQ), y, x);
    }

    template <int kDistance>
    static AA_INLINE Floats exchange(Floats x) {
        if constexpr (kDistance >= 4) return _mm512_shuffle_f32x4(x, x, kDistance == 8 ? 0x4e : 0xb1);
        return _mm512_permute_ps(x, kDistance == 2 ? 0x4e : 0xb1);
    }

    static AA_INLINE Mask exceeds(Floats a, Floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ); }
    static AA_INLINE bool any(Mask mask) { return mask != 0; }

protected:
    template <class Vector>
    static AA_INLINE __m512i raw(Vector x) {
        return bit_cast<__m512i>(x);
    }

    template <class Vector>
    static AA_INLINE Vector add_neighbours(Vector a, Vector b) {
        return bit_cast<Vector>(_mm512_shuffle_ps(bit_cast<__m512>(a), bit_cast<__m512>(b), 0x88)) +
               bit_cast<Vector>(_mm512_shuffle_ps(bit_cast<__m512>(a), bit_cast<__m512>(b), 0xdd));
    }
};

}  // namespace aa::cpu
