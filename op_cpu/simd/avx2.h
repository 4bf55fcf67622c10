// AVX2 with FMA and F16C. portable.h documents the operations.
#pragma once

#include <immintrin.h>

#include "op_cpu/simd/vector.h"

namespace aa::cpu {

// AVX2 cannot compress a vector, so this lists each mask's set lanes, a nibble each, for a permute.
struct ChosenLanes {
    uint32_t of_mask[256] = {};

    constexpr ChosenLanes() {
        for (uint32_t mask = 0; mask < 256; ++mask) {
            for (uint32_t lane = 8; lane-- > 0;) {
                if (((mask >> lane) & 1U) != 0) of_mask[mask] = (of_mask[mask] << 4) | lane;
            }
        }
    }
};

struct Avx2 {
    using Floats = float __attribute__((vector_size(32)));
    using Ints = int32_t __attribute__((vector_size(32)));
    using Words = uint32_t __attribute__((vector_size(32)));
    using Mask = uint32_t;

    static constexpr int kLanes = 8;
    static constexpr int kRegisters = 16;
    // 12 accumulators, 3 operands and a broadcast fill the 16 registers.
    static constexpr int kBlockRows = 4;
    static constexpr int kBlockVectors = 3;

    static AA_INLINE Floats multiply_add(Floats a, Floats b, Floats sum) { return _mm256_fmadd_ps(a, b, sum); }

    static AA_INLINE Floats relu(Floats x) { return _mm256_max_ps(_mm256_setzero_ps(), x); }

    static AA_INLINE void load_columns(const char* const* rows, int64_t offset, Words (&columns)[4]) {
        __m256 part[4];
        AA_UNROLL
        for (int i = 0; i < 4; ++i) {
            part[i] = _mm256_set_m128(load<__m128>(rows[i + 4] + offset), load<__m128>(rows[i] + offset));
        }
        const __m256 low01 = _mm256_unpacklo_ps(part[0], part[1]);
        const __m256 low23 = _mm256_unpacklo_ps(part[2], part[3]);
        const __m256 high01 = _mm256_unpackhi_ps(part[0], part[1]);
        const __m256 high23 = _mm256_unpackhi_ps(part[2], part[3]);
        columns[0] = bit_cast<Words>(_mm256_shuffle_ps(low01, low23, 0x44));
        columns[1] = bit_cast<Words>(_mm256_shuffle_ps(low01, low23, 0xee));
        columns[2] = bit_cast<Words>(_mm256_shuffle_ps(high01, high23, 0x44));
        columns[3] = bit_cast<Words>(_mm256_shuffle_ps(high01, high23, 0xee));
    }

    static AA_INLINE void widen_fp16(Words pairs, Floats& low, Floats& high) {
        const __m128i lows_first = _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
        const __m256i grouped = _mm256_shuffle_epi8(bit_cast<__m256i>(pairs), _mm256_broadcastsi128_si256(lows_first));
        const __m256i halves = _mm256_permute4x64_epi64(grouped, 0xd8);
        low = _mm256_cvtph_ps(_mm256_castsi256_si128(halves));
        high = _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1));
    }

    static AA_INLINE Mask greater(Ints a, Ints b) {
        return static_cast<Mask>(_mm256_movemask_ps(bit_cast<__m256>(a > b)));
    }

    static AA_INLINE int store_chosen(int32_t* to, Ints values, Mask chosen) {
        static constexpr ChosenLanes kChosenLanes;
        const Words lanes = broadcast<Words>(kChosenLanes.of_mask[chosen]) >> Words{0, 4, 8, 12, 16, 20, 24, 28};
        store(to, _mm256_permutevar8x32_epi32(bit_cast<__m256i>(values), bit_cast<__m256i>(lanes)));
        return __builtin_popcount(chosen);
    }
};

}  // namespace aa::cpu
