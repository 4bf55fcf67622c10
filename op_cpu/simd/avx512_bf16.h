// The Dot (see dot.h) of AVX-512 BF16, which multiplies pairs of bf16 as they are stored.
#pragma once

#include <immintrin.h>

#include "op_cpu/simd/avx512.h"

namespace aa::cpu {

// Zen 5 starts two of these a cycle and each takes six, so it needs 12 accumulators; Avx512's block has 24.
struct Bf16PairDot {
    using Simd = Avx512;
    using Scalar = uint32_t;
    using Operand = Simd::Words;

    static constexpr int kDepth = 2;
    static constexpr bool kIsBf16 = true;

    static AA_INLINE void expand(Simd::Words pairs, Operand (&operands)[1]) { operands[0] = pairs; }

    static AA_INLINE Simd::Floats accumulate(Simd::Floats sum, Operand a, Operand b) {
        return _mm512_dpbf16_ps(sum, bit_cast<__m512bh>(a), bit_cast<__m512bh>(b));
    }
};

}  // namespace aa::cpu
