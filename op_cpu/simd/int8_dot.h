// Ways to accumulate exact products of int8 in int32.
//
// `accumulate` takes a word of a row, the same in every lane, and a word of a column in each lane.
#pragma once

#include "op_cpu/simd/vector.h"

namespace aa::cpu {

// Both sides are any int8. A word of four stored bytes becomes one operand in each of kPlanes planes.
//
// With full quads the columns are made unsigned by adding 128, and each sum starts at -128 times its row's total.
// Without them the even and the odd bytes are widened to int16, since products of bytes would saturate.
template <class Level>
struct SignedDot {
    using Simd = Level;
    using Ints = typename Simd::Ints;
    using Words = typename Simd::Words;

    static constexpr int kPlanes = Simd::kHasFullQuads ? 1 : 2;
    static constexpr int kDepth = 4 / kPlanes;
    static constexpr uint32_t kColumnOffsets = 0x80808080U;

    static AA_INLINE Words row_operand(Words bytes, [[maybe_unused]] int plane) {
        if constexpr (Simd::kHasFullQuads) {
            return bytes;
        } else {
            return bit_cast<Words>(bit_cast<typename Simd::Shorts>(plane == 0 ? bytes << 8 : bytes) >> 8);
        }
    }

    static AA_INLINE Words column_operand(Words bytes, int plane) {
        return Simd::kHasFullQuads ? bytes ^ kColumnOffsets : row_operand(bytes, plane);
    }

    static AA_INLINE Ints accumulate(Ints sum, Words row, Words columns) {
        return Simd::kHasFullQuads ? Simd::add_quads(sum, columns, row) : Simd::add_pairs(sum, row, columns);
    }
};

// The rows are probabilities in 0..127, which every level multiplies as bytes.
template <class Level>
struct ProbabilityDot {
    using Simd = Level;
    using Ints = typename Simd::Ints;
    using Words = typename Simd::Words;

    static AA_INLINE Ints accumulate(Ints sum, Words row, Words columns) { return Simd::add_quads(sum, row, columns); }
};

}  // namespace aa::cpu
