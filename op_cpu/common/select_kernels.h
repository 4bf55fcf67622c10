// The vector loops of TopK. They read and write up to kMaxLanes elements past the ends of their arrays.
#pragma once

#include <cstdint>

#include "op_cpu/simd/vector.h"

namespace aa::cpu {

// A rank is a score as an integer with the same order: -0 equals +0, and every NaN is one value above infinity.
struct Candidates {
    int32_t* ranks;
    int32_t* positions;
};

struct RankBounds {
    int32_t least;
    int32_t greatest;
};

// The filters keep the elements whose rank is above `bar`. Order is kept, and `to` may be where they come from.
struct SelectKernels {
    void (*rank)(const float* scores, int count, int32_t* ranks);
    // For neighbouring positions, which need not be stored.
    int (*filter_run)(const int32_t* ranks, int32_t first_position, int count, int32_t bar, Candidates to);
    int (*filter)(Candidates from, int count, int32_t bar, Candidates to);
    int (*count_above)(const int32_t* ranks, int count, int32_t bar);
    // Of at least one rank.
    RankBounds (*bounds)(const int32_t* ranks, int count);
};

// Negative floats count the wrong way. Flipping their magnitude is its own inverse.
template <class Ints>
AA_INLINE Ints flip_if_negative(Ints bits) {
    return bits ^ ((bits >> 31) & INT32_MAX);
}

template <class Simd>
struct Select {
    using Floats = typename Simd::Floats;
    using Ints = typename Simd::Ints;

    static AA_INLINE Ints lane_numbers() {
        static constexpr int32_t kNumbers[kMaxLanes] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
        return load<Ints>(kNumbers);
    }

    // No rank passes in the lanes beyond the end of the array.
    static AA_INLINE Ints bars(int32_t bar, int remaining) {
        return lane_numbers() < remaining ? broadcast<Ints>(bar) : broadcast<Ints>(INT32_MAX);
    }

    static AA_INLINE Ints ranks_of(Floats scores) {
        constexpr int32_t kInfinity = 0x7f800000;
        const auto bits = bit_cast<Ints>(scores + 0.0F);  // Turns -0 into +0.
        return (bits & INT32_MAX) > kInfinity ? broadcast<Ints>(INT32_MAX) : flip_if_negative(bits);
    }

    // `positions_at(i)` gives those from element i on.
    template <class PositionsAt>
    static AA_INLINE int filter_by(const int32_t* from, PositionsAt positions_at, int count, int32_t bar,
                                   Candidates to) {
        int64_t size = 0;
        const auto append = [&](int64_t i, Ints limits) __attribute__((always_inline)) {
            const auto ranks = load<Ints>(from + i);
            const auto chosen = Simd::greater(ranks, limits);
            Simd::store_chosen(to.positions + size, positions_at(i), chosen);
            size += Simd::store_chosen(to.ranks + size, ranks, chosen);
        };
        int i = 0;
        for (; i + Simd::kLanes <= count; i += Simd::kLanes) append(i, broadcast<Ints>(bar));
        if (i < count) append(i, bars(bar, count - i));
        return static_cast<int>(size);
    }

    static void rank(const float* scores, int count, int32_t* ranks) {
        for (int i = 0; i < count; i += Simd::kLanes) store(ranks + i, ranks_of(load<Floats>(scores + i)));
    }

    static int filter_run(const int32_t* ranks, int32_t first_position, int count, int32_t bar, Candidates to) {
        Ints positions = lane_numbers() + (first_position - Simd::kLanes);
        return filter_by(ranks, [&](int64_t) { return positions += Simd::kLanes; }, count, bar, to);
    }

    static int filter(Candidates from, int count, int32_t bar, Candidates to) {
        return filter_by(from.ranks, [&](int64_t i) { return load<Ints>(from.positions + i); }, count, bar, to);
    }

    static int count_above(const int32_t* ranks, int count, int32_t bar) {
        const auto above = [&](int64_t i) { return load<Ints>(ranks + i) > bar; };
        constexpr int64_t kLanes = Simd::kLanes;
        Ints counts = {};  // A true comparison is -1.
        int64_t i = 0;
        for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
            counts -= (above(i) + above(i + kLanes)) + (above(i + 2 * kLanes) + above(i + 3 * kLanes));
        }
        for (; i < count; i += kLanes) counts -= load<Ints>(ranks + i) > bars(bar, static_cast<int>(count - i));
        int total = 0;
        for (int lane = 0; lane < Simd::kLanes; ++lane) total += counts[lane];
        return total;
    }

    // The compiler turns this loop into vectors by itself.
    static RankBounds bounds(const int32_t* ranks, int count) {
        int32_t least = ranks[0];
        int32_t greatest = ranks[0];
        for (int i = 0; i < count; ++i) {
            least = ranks[i] < least ? ranks[i] : least;
            greatest = ranks[i] > greatest ? ranks[i] : greatest;
        }
        return {least, greatest};
    }
};

template <class Simd>
constexpr SelectKernels kSelectKernelsOf = {Select<Simd>::rank, Select<Simd>::filter_run, Select<Simd>::filter,
                                            Select<Simd>::count_above, Select<Simd>::bounds};

}  // namespace aa::cpu
