// How Score reads fp8 e4m3, for a Dot of simd/dot.h. Both fp32 and bf16 hold every such number exactly.
#pragma once

#include "op_cpu/common/indexer/score_kernels.h"
#include "op_cpu/simd/half.h"

namespace aa::cpu {

// Keys become a 256th of themselves, which saves a multiplication, and queries make up for it.
template <class Dot, class Level>
struct Fp8Scoring : HalfScoring<Dot> {
    using Floats = typename Level::Floats;
    using Words = typename Level::Words;
    using Shorts = typename Level::Shorts;
    using Operands = typename Dot::Operand[4 / Dot::kDepth];

    static constexpr int kElementBytes = 1;
    static constexpr int kPrefetchLines = Dot::kDepth;

    static AA_INLINE void expand(Words bytes, Operands& operands) {
        Floats values[4];
        widen(bytes, values);
        pack(values, operands);
    }

    static AA_INLINE void expand_query(Words bytes, Operands& operands) {
        Floats values[4];
        widen(bytes, values);
        for (Floats& value : values) value *= 0x1p16F;
        pack(values, operands);
    }

private:
    // A word's even bytes come first. Queries and keys agree on that, which is all that a product needs.
    static AA_INLINE void widen(Words bytes, Floats (&values)[4]) {
        const Shorts even = bit_cast<Shorts>(bytes << 8) >> 8;
        const Shorts odd = bit_cast<Shorts>(bytes) >> 8;
        Level::widen_fp16(bit_cast<Words>(fp8_as_fp16_bits(even)), values[0], values[1]);
        Level::widen_fp16(bit_cast<Words>(fp8_as_fp16_bits(odd)), values[2], values[3]);
    }

    static AA_INLINE void pack(const Floats (&values)[4], Operands& operands) {
        AA_UNROLL
        for (int64_t i = 0; i < 4 / Dot::kDepth; ++i) {
            if constexpr (Dot::kDepth == 1) {
                operands[i] = values[i];
            } else {
                operands[i] =
                    (bit_cast<Words>(values[2 * i]) >> 16) | (bit_cast<Words>(values[2 * i + 1]) & 0xffff0000U);
            }
        }
    }
};

}  // namespace aa::cpu
