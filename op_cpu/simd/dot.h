// Ways to accumulate products of 16-bit floats in fp32.
//
// A Dot works on 32-bit operands that hold kDepth elements each. `expand` turns words of two stored elements into
// 2 / kDepth operands, and `accumulate` adds the products of two operands to each lane's sum.
#pragma once

#include "op_cpu/simd/vector.h"

namespace aa::cpu {

// Widens to fp32, where the product of two 16-bit floats needs no rounding.
template <class Level, bool kBf16>
struct WideningDot {
    using Simd = Level;
    using Floats = typename Simd::Floats;
    using Words = typename Simd::Words;
    using Scalar = float;
    using Operand = Floats;

    static constexpr int kDepth = 1;
    static constexpr bool kIsBf16 = kBf16;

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

// Reads 16 bytes from each of kLanes rows, and writes one vector for each of their operands, `stride` words apart.
// Lane i comes from rows[i]. Returns where the next vector would go.
template <class Dot, int kElementBytes = 2, auto kExpand = Dot::expand>
AA_INLINE uint32_t* transpose_operands(const char* const* rows, int64_t offset, uint32_t* to, int64_t stride) {
    constexpr int kOperandsPerWord = 4 / kElementBytes / Dot::kDepth;
    typename Dot::Simd::Words columns[4];
    Dot::Simd::load_columns(rows, offset, columns);
    AA_UNROLL
    for (int column = 0; column < 4; ++column) {
        typename Dot::Operand operands[kOperandsPerWord];
        kExpand(columns[column], operands);
        AA_UNROLL
        for (int i = 0; i < kOperandsPerWord; ++i, to += stride) store(to, operands[i]);
    }
    return to;
}

}  // namespace aa::cpu
