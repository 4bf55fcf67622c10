// The loops behind peak.h.
#pragma once

#include "op_cpu/simd/vector.h"

namespace aa::cpu {

// Runs independent chains of multiply-adds and returns the number of operations done.
template <class Dot, int kChains, class Sums, class Operand, class Scalar>
double spin_chains(int64_t rounds, Scalar start, Scalar step) {
    using Simd = typename Dot::Simd;
    volatile Scalar opaque = step;  // Keeps the compiler from working out, merging or dropping the chains.
    const auto factor = bit_cast<Operand>(broadcast<Sums>(Scalar{opaque}));
    Sums sums[kChains];
    AA_UNROLL
    for (int i = 0; i < kChains; ++i) sums[i] = broadcast<Sums>(start + opaque);
    for (int64_t round = 0; round < rounds; ++round) {
        AA_UNROLL
        for (int i = 0; i < kChains; ++i) sums[i] = Dot::accumulate(sums[i], bit_cast<Operand>(sums[i]), factor);
    }
    Sums total = {};
    AA_UNROLL
    for (int i = 0; i < kChains; ++i) total += sums[i];
    for (int lane = 0; lane < Simd::kLanes; ++lane) opaque = total[lane];
    return 2.0 * Dot::kDepth * Simd::kLanes * kChains * static_cast<double>(rounds);
}

template <class Dot>
double spin(int64_t rounds) {
    using Simd = typename Dot::Simd;
    constexpr int kChains = Simd::kBlockRows * Simd::kBlockVectors;
    return spin_chains<Dot, kChains, typename Simd::Floats, typename Dot::Operand>(rounds, 1.0F, 0x1p-30F);
}

template <class Dot>
double spin_int8(int64_t rounds) {
    using Simd = typename Dot::Simd;
    constexpr int kChains = Simd::kTileRows * Simd::kTileVectors;
    return spin_chains<Dot, kChains, typename Simd::Ints, typename Simd::Words>(rounds, 0, 0);
}

}  // namespace aa::cpu
