// 128-bit vectors without intrinsics: NEON on aarch64, SSE2 on x86-64.
#pragma once

#include "op_cpu/simd/half.h"
#include "op_cpu/simd/vector.h"

namespace aa::cpu {

struct Portable {
    using Floats = float __attribute__((vector_size(16)));
    using Ints = int32_t __attribute__((vector_size(16)));
    using Words = uint32_t __attribute__((vector_size(16)));
    using Mask = Ints;

    static constexpr int kLanes = 4;
    // A matrix product keeps kBlockRows x kBlockVectors accumulators in registers.
    static constexpr int kBlockRows = 4;
#ifdef __aarch64__
    static constexpr int kBlockVectors = 4;
    static constexpr int kRegisters = 32;
#else
    static constexpr int kBlockVectors = 3;
    static constexpr int kRegisters = 16;
#endif

    static AA_INLINE Floats multiply_add(Floats a, Floats b, Floats sum) { return a * b + sum; }

    // Keeps NaN.
    static AA_INLINE Floats relu(Floats x) { return x < Floats{} ? Floats{} : x; }

    // Reads four words from each of kLanes rows, at a byte offset. Lane i of every column comes from rows[i].
    static AA_INLINE void load_columns(const char* const* rows, int64_t offset, Words (&columns)[4]) {
        const auto a = load<Words>(rows[0] + offset);
        const auto b = load<Words>(rows[1] + offset);
        const auto c = load<Words>(rows[2] + offset);
        const auto d = load<Words>(rows[3] + offset);
        AA_UNROLL
        for (int i = 0; i < 4; ++i) columns[i] = Words{a[i], b[i], c[i], d[i]};
    }

    // Widens the fp16 in the low and in the high half of each word.
    static AA_INLINE void widen_fp16(Words pairs, Floats& low, Floats& high) {
        low = widen_fp16_bits<Floats>(pairs);
        high = widen_fp16_bits<Floats>(pairs >> 16);
    }

    static AA_INLINE Mask greater(Ints a, Ints b) { return a > b; }

    // Stores the chosen lanes side by side and counts them. May write a whole vector.
    static AA_INLINE int store_chosen(int32_t* to, Ints values, Mask chosen) {
        int count = 0;
        AA_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) {
            to[count] = values[lane];
            count -= chosen[lane];
        }
        return count;
    }
};

}  // namespace aa::cpu
