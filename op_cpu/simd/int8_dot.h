// Ways to accumulate products with columns of int8.
//
// `accumulate` takes a word of a row, the same in every lane, and a word of a column in each lane.
#pragma once

#include "op_cpu/simd/floats.h"

namespace aa::cpu {

// Both sides are any int8. A word of four stored bytes becomes one operand in each of kPlanes planes.
//
// Signed quads take the bytes as they are.
// With full quads the columns are made unsigned by adding 128, and each sum starts at -128 times its row's total.
// With neither, the even and the odd bytes are widened to int16, since products of bytes would saturate.
template <class Level>
struct SignedDot {
    using Simd = Level;
    using Ints = typename Simd::Ints;
    using Words = typename Simd::Words;
    using Accumulator = Ints;

    static constexpr int kPlanes = Simd::kHasFullQuads || Simd::kHasSignedQuads ? 1 : 2;
    static constexpr int kDepth = 4 / kPlanes;
    static constexpr bool kHasOffsets = Simd::kHasFullQuads;
    static constexpr uint32_t kColumnOffsets = 0x80808080U;

    static AA_INLINE Words row_operand(Words bytes, [[maybe_unused]] int plane) {
        if constexpr (kPlanes == 1) {
            return bytes;
        } else {
            return bit_cast<Words>(bit_cast<typename Simd::Shorts>(plane == 0 ? bytes << 8 : bytes) >> 8);
        }
    }

    static AA_INLINE Words column_operand(Words bytes, int plane) {
        return Simd::kHasFullQuads ? bytes ^ kColumnOffsets : row_operand(bytes, plane);
    }

    static AA_INLINE Ints accumulate(Ints sum, Words row, Words columns) {
        if constexpr (Simd::kHasSignedQuads) return Simd::add_signed_quads(sum, row, columns);
        return Simd::kHasFullQuads ? Simd::add_quads(sum, columns, row) : Simd::add_pairs(sum, row, columns);
    }

    static AA_INLINE void store_totals(int32_t* to, const Ints (&sums)[4]) { Simd::store_totals(to, sums); }
};

// The rows and the sums are the bits of floats. Each byte of a stored word becomes a float in a plane of its own.
template <class Level>
struct FloatRowDot {
    using Simd = Level;
    using Ops = FloatOps<Simd>;
    using Floats = typename Simd::Floats;
    using Ints = typename Simd::Ints;
    using Words = typename Simd::Words;
    using Accumulator = Floats;  // Cast at every step, sums would not stay in their registers.

    static constexpr int kPlanes = 4;
    static constexpr bool kHasOffsets = false;

    static AA_INLINE Words row_operand(Words bytes, int plane) {
        return bit_cast<Words>(Ops::from_ints(bit_cast<Ints>(bytes << (24 - 8 * plane)) >> 24));
    }
    static AA_INLINE Words column_operand(Words bytes, int plane) { return row_operand(bytes, plane); }

    static AA_INLINE Floats accumulate(Floats sum, Words row, Words columns) {
        return Simd::multiply_add(bit_cast<Floats>(row), bit_cast<Floats>(columns), sum);
    }

    static AA_INLINE void store_totals(int32_t* to, const Floats (&sums)[4]) {
        float totals[4];
        Simd::store_totals(totals, sums);
        __builtin_memcpy(to, totals, sizeof(totals));
    }
};

// The rows are pairs of probabilities in 0..32767, and the columns pairs of values, all as int16.
template <class Level>
struct ProbabilityDot {
    using Simd = Level;
    using Ints = typename Simd::Ints;
    using Words = typename Simd::Words;

    static AA_INLINE Ints accumulate(Ints sum, Words row, Words columns) { return Simd::add_pairs(sum, row, columns); }
};

}  // namespace aa::cpu
