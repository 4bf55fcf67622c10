// AVX-512 F, BW, DQ and VL. portable.h documents the operations.
#pragma once

#include <immintrin.h>

#include "op_cpu/simd/vector.h"

namespace aa::cpu {

struct Avx512 {
    using Floats = float __attribute__((vector_size(64)));
    using Ints = int32_t __attribute__((vector_size(64)));
    using Words = uint32_t __attribute__((vector_size(64)));
    using Mask = __mmask16;

    static constexpr int kLanes = 16;
    static constexpr int kRegisters = 32;
    // 24 accumulators and 11 loads a step. A fourth vector would push 128-wide fp32 keys out of a 32 KiB L1.
    static constexpr int kBlockRows = 8;
    static constexpr int kBlockVectors = 3;

    static AA_INLINE Floats multiply_add(Floats a, Floats b, Floats sum) { return _mm512_fmadd_ps(a, b, sum); }

    static AA_INLINE Floats relu(Floats x) { return _mm512_max_ps(_mm512_setzero_ps(), x); }

    static AA_INLINE void load_columns(const char* const* rows, int64_t offset, Words (&columns)[4]) {
        // Inserting from memory does half of the transpose without the shuffle unit.
        __m512 part[4];
        AA_UNROLL
        for (int i = 0; i < 4; ++i) {
            part[i] = _mm512_castps128_ps512(load<__m128>(rows[i] + offset));
            part[i] = _mm512_insertf32x4(part[i], load<__m128>(rows[i + 4] + offset), 1);
            part[i] = _mm512_insertf32x4(part[i], load<__m128>(rows[i + 8] + offset), 2);
            part[i] = _mm512_insertf32x4(part[i], load<__m128>(rows[i + 12] + offset), 3);
        }
        const __m512 low01 = _mm512_unpacklo_ps(part[0], part[1]);
        const __m512 low23 = _mm512_unpacklo_ps(part[2], part[3]);
        const __m512 high01 = _mm512_unpackhi_ps(part[0], part[1]);
        const __m512 high23 = _mm512_unpackhi_ps(part[2], part[3]);
        columns[0] = bit_cast<Words>(_mm512_shuffle_ps(low01, low23, 0x44));
        columns[1] = bit_cast<Words>(_mm512_shuffle_ps(low01, low23, 0xee));
        columns[2] = bit_cast<Words>(_mm512_shuffle_ps(high01, high23, 0x44));
        columns[3] = bit_cast<Words>(_mm512_shuffle_ps(high01, high23, 0xee));
    }

    static AA_INLINE void widen_fp16(Words pairs, Floats& low, Floats& high) {
        const __m128i lows_first = _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
        const __m512i grouped = _mm512_shuffle_epi8(bit_cast<__m512i>(pairs), _mm512_broadcast_i32x4(lows_first));
        const __m512i halves = _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), grouped);
        low = _mm512_cvtph_ps(_mm512_castsi512_si256(halves));
        high = _mm512_cvtph_ps(_mm512_extracti64x4_epi64(halves, 1));
    }

    static AA_INLINE Mask greater(Ints a, Ints b) {
        return _mm512_cmpgt_epi32_mask(bit_cast<__m512i>(a), bit_cast<__m512i>(b));
    }

    static AA_INLINE int store_chosen(int32_t* to, Ints values, Mask chosen) {
        // Compressing straight to memory is microcoded on Zen 4.
        const auto lanes = bit_cast<__m512i>(values);
        store(to, _mm512_mask_compress_epi32(lanes, chosen, lanes));
        return __builtin_popcount(chosen);
    }
};

}  // namespace aa::cpu
