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

// Each keeps or counts the elements whose rank is above `bar`. Order is kept, and `to` may be `from`.
struct SelectKernels {
    int (*filter_scores)(const float* scores, int32_t first_position, int count, int32_t bar, Candidates to);
    int (*filter)(Candidates from, int count, int32_t bar, Candidates to);
    int (*count_above)(const int32_t* ranks, int count, int32_t bar);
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

    static AA_INLINE int append(Ints ranks, Ints positions, Ints bar, Candidates to, int size) {
        const auto chosen = Simd::greater(ranks, bar);
        Simd::store_chosen(to.ranks + size, ranks, chosen);
        return size + Simd::store_chosen(to.positions + size, positions, chosen);
    }

    static int filter_scores(const float* scores, int32_t first_position, int count, int32_t bar, Candidates to) {
        int size = 0;
        for (int i = 0; i < count; i += Simd::kLanes) {
            const Ints positions = lane_numbers() + (first_position + i);
            size = append(ranks_of(load<Floats>(scores + i)), positions, bars(bar, count - i), to, size);
        }
        return size;
    }

    static int filter(Candidates from, int count, int32_t bar, Candidates to) {
        int size = 0;
        for (int i = 0; i < count; i += Simd::kLanes) {
            size = append(load<Ints>(from.ranks + i), load<Ints>(from.positions + i), bars(bar, count - i), to, size);
        }
        return size;
    }

    static int count_above(const int32_t* ranks, int count, int32_t bar) {
        Ints counts = {};  // A true comparison is -1.
        int i = 0;
        for (; i + Simd::kLanes <= count; i += Simd::kLanes) counts -= load<Ints>(ranks + i) > bar;
        counts -= load<Ints>(ranks + i) > bars(bar, count - i);
        int total = 0;
        for (int lane = 0; lane < Simd::kLanes; ++lane) total += counts[lane];
        return total;
    }
};

template <class Simd>
constexpr SelectKernels kSelectKernelsOf = {Select<Simd>::filter_scores, Select<Simd>::filter,
                                            Select<Simd>::count_above};

}  // namespace aa::cpu
