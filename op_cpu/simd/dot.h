// Ways to accumulate products of 16-bit floats in fp32.
//
// A Dot works on 32-bit operands that hold kDepth elements each. `expand` turns words of two stored elements into
// 2 / kDepth operands, and `accumulate` adds the products of two operands to each lane's sum.
#pragma once

#include "op_cpu/simd/vector.h"

namespace aa::cpu {

// Widens to fp32, where the product of two 16-bit floats needs no rounding.
template <class Level, bool kIsBf16>
struct WideningDot {
    using Simd = Level;
    using Floats = typename Simd::Floats;
    using Words = typename Simd::Words;
    using Scalar = float;
    using Operand = Floats;

    static constexpr int kDepth = 1;

    static AA_INLINE void expand(Words pairs, Operand (&operands)[2]) {
        if constexpr (kIsBf16) {
            operands[0] = bit_cast<Floats>(pairs << 16);
            operands[1] = bit_cast<Floats>(pairs & 0xffff0000U);
        } else {
            Simd::widen_fp16(pairs, operands[0], operands[1]);
        }
    }

    static AA_INLINE Floats accumulate(Floats sum, Operand a, Operand b) { return Simd::multiply_add(a, b, sum); }
};

}  // namespace aa::cpu
