// What the int8 operators need of AVX2. portable_int8.h documents the operations.
#pragma once

#include <immintrin.h>

#include "op_cpu/simd/avx2.h"
#include "op_cpu/simd/half.h"

namespace aa::cpu {

struct Avx2Int8 : Avx2 {
    using Shorts = int16_t __attribute__((vector_size(32)));

    // Products need registers of their own before they are added, which leaves room for 10 accumulators.
    static constexpr int kTileRows = 5;
    static constexpr int kTileVectors = 2;
    static constexpr bool kHasFullQuads = false;
    static constexpr bool kHasSignedQuads = false;

    static AA_INLINE Ints add_pairs(Ints sum, Words a, Words b) {
        return sum + bit_cast<Ints>(_mm256_madd_epi16(raw(a), raw(b)));
    }

    static AA_INLINE Ints add_quads(Ints sum, Words unsigned_bytes, Words signed_bytes) {
        const __m256i pairs = _mm256_maddubs_epi16(raw(unsigned_bytes), raw(signed_bytes));
        return add_pairs(sum, bit_cast<Words>(pairs), broadcast<Words>(0x00010001U));
    }

    template <class Scalar, class Vector>
    static AA_INLINE void store_totals(Scalar* to, const Vector (&sums)[4]) {
        const Vector all = add_neighbours(add_neighbours(sums[0], sums[1]), add_neighbours(sums[2], sums[3]));
        store(to,
              _mm256_castsi256_si128(raw(all + bit_cast<Vector>(_mm256_permute2x128_si256(raw(all), raw(all), 1)))));
    }

    static AA_INLINE Words interleave(const char* first, const char* second) {
        const __m128i a = _mm_cvtsi64_si128(load<int64_t>(first));
        const __m128i b = _mm_cvtsi64_si128(load<int64_t>(second));
        return bit_cast<Words>(_mm256_cvtepi8_epi16(_mm_unpacklo_epi8(a, b)));
    }

    static AA_INLINE Words load_first(const void* from, int bytes) {
        if (bytes == 16) return bit_cast<Words>(_mm256_set_m128i(_mm_setzero_si128(), load<__m128i>(from)));
        Words words = {};
        __builtin_memcpy(&words, from, bytes);
        return words;
    }

    static AA_INLINE Words load_bytes(const void* from) {
        return bit_cast<Words>(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load<int64_t>(from))));
    }
    static AA_INLINE Words load_halves(const void* from) {
        return bit_cast<Words>(_mm256_cvtepu16_epi32(load<__m128i>(from)));
    }
    static AA_INLINE Floats load_fp16(const void* from) { return _mm256_cvtph_ps(load<__m128i>(from)); }
    static AA_INLINE Ints load_int8(const void* from) {
        return bit_cast<Ints>(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(load<int64_t>(from))));
    }
    static AA_INLINE Floats load_fp8_256th(const void* from) {
        using Halves = uint16_t __attribute__((vector_size(16)));
        const auto extended = bit_cast<Halves>(_mm_cvtepi8_epi16(_mm_cvtsi64_si128(load<int64_t>(from))));
        return _mm256_cvtph_ps(bit_cast<__m128i>(fp8_as_fp16_bits(extended)));
    }

    static AA_INLINE void store_bytes(void* to, Ints x) {
        const __m256i low = _mm256_shuffle_epi8(raw(x), _mm256_set1_epi32(0x0c080400));
        store(to, _mm_cvtsi128_si64(_mm_unpacklo_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1))));
    }
    static AA_INLINE void store_halves(void* to, Words x) {
        const __m256i low = raw(x & 0xffffU);
        store(to, _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
    }
    static AA_INLINE void store_fp16(void* to, Floats x) { store(to, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)); }

    static AA_INLINE void store_probs(void* to, Ints first, Ints second) {
        store(to, _mm256_permute4x64_epi64(_mm256_packs_epi32(raw(first), raw(second)), 0xd8));
    }

    static AA_INLINE Ints round(Floats x) { return bit_cast<Ints>(_mm256_cvtps_epi32(x)); }
    static AA_INLINE Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
    static AA_INLINE Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }

    static AA_INLINE Floats fraction(Floats x) { return x - _mm256_floor_ps(x); }
    static AA_INLINE Floats scale(Floats y, Floats x, float least) {
        const auto power = bit_cast<Floats>((bit_cast<Words>(round(_mm256_floor_ps(x))) + 127U) << 23);
        return _mm256_andnot_ps(bit_cast<__m256>(x < least), y * power);
    }

    template <int kDistance>
    static AA_INLINE Floats exchange(Floats x) {
        if constexpr (kDistance == 4) return _mm256_permute2f128_ps(x, x, 1);
        return _mm256_permute_ps(x, kDistance == 2 ? 0x4e : 0xb1);
    }

    static AA_INLINE Mask exceeds(Floats a, Floats b) { return _mm256_movemask_ps(bit_cast<__m256>(a > b)); }
    static AA_INLINE bool any(Mask mask) { return mask != 0; }

private:
    template <class Vector>
    static AA_INLINE __m256i raw(Vector x) {
        return bit_cast<__m256i>(x);
    }

    // The same as hadd, which takes more micro-operations.
    template <class Vector>
    static AA_INLINE Vector add_neighbours(Vector a, Vector b) {
        return bit_cast<Vector>(_mm256_shuffle_ps(bit_cast<__m256>(a), bit_cast<__m256>(b), 0x88)) +
               bit_cast<Vector>(_mm256_shuffle_ps(bit_cast<__m256>(a), bit_cast<__m256>(b), 0xdd));
    }
};

}  // namespace aa::cpu
