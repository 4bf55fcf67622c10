// The loops behind peak.h.
#pragma once

#include "op_cpu/simd/vector.h"

namespace aa::cpu {

// Runs independent chains of multiply-adds and returns the number of floating-point operations done.
template <class Dot>
double spin(int64_t rounds) {
    using Simd = typename Dot::Simd;
    using Floats = typename Simd::Floats;
    using Operand = typename Dot::Operand;
    constexpr int kChains = Simd::kBlockRows * Simd::kBlockVectors;

    volatile float opaque = 0x1p-30F;  // Keeps the compiler from working out, merging or dropping the chains.
    const auto factor = bit_cast<Operand>(broadcast<Floats>(float{opaque}));
    Floats sums[kChains];
    AA_UNROLL
    for (int i = 0; i < kChains; ++i) sums[i] = broadcast<Floats>(1.0F + opaque);
    for (int64_t round = 0; round < rounds; ++round) {
        AA_UNROLL
        for (int i = 0; i < kChains; ++i) sums[i] = Dot::accumulate(sums[i], bit_cast<Operand>(sums[i]), factor);
    }
    Floats total = {};
    AA_UNROLL
    for (int i = 0; i < kChains; ++i) total += sums[i];
    for (int lane = 0; lane < Simd::kLanes; ++lane) opaque = total[lane];
    return 2.0 * Dot::kDepth * Simd::kLanes * kChains * static_cast<double>(rounds);
}

// The same for a Dot of int8.
template <class Dot>
double spin_int8(int64_t rounds) {
    using Simd = typename Dot::Simd;
    using Ints = typename Simd::Ints;
    using Words = typename Simd::Words;
    constexpr int kChains = Simd::kTileRows * Simd::kTileVectors;
    volatile uint32_t opaque = 0;  // Keeps the compiler from working out, merging or dropping the chains.
    const auto factor = broadcast<Words>(uint32_t{opaque});
    Ints sums[kChains];
    AA_UNROLL
    for (int i = 0; i < kChains; ++i) sums[i] = bit_cast<Ints>(broadcast<Words>(uint32_t{opaque}));
    for (int64_t round = 0; round < rounds; ++round) {
        AA_UNROLL
        for (int i = 0; i < kChains; ++i) sums[i] = Dot::accumulate(sums[i], bit_cast<Words>(sums[i]), factor);
    }
    Ints total = {};
    AA_UNROLL
    for (int i = 0; i < kChains; ++i) total += sums[i];
    for (int lane = 0; lane < Simd::kLanes; ++lane) opaque = total[lane];
    return 2.0 * Dot::kDepth * Simd::kLanes * kChains * static_cast<double>(rounds);
}

}  // namespace aa::cpu
