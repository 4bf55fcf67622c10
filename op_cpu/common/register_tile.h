// The innermost loop of the int8 matrix products and of 16-bit attention.
#pragma once

#include "op_cpu/common/prefetch.h"
#include "op_cpu/simd/vector.h"

namespace aa::cpu {

// A product is a sum over steps. In each, a row has one word and so has every column. Strides count words.
struct TileOperands {
    const void* rows;
    int64_t row_stride;
    const uint32_t* columns;
    int64_t step_stride;
    int steps;
};

// AVX2's int8 products keep a register for a temporary, which a fused multiply-add does not need.
template <class Level>
constexpr int kFloatTileRows = Level::kLanes == 8 ? 6 : Level::kTileRows;

// Fetches two lines for every so many steps of a tile.
struct PacedPrefetcher {
    Prefetcher* prefetcher;
    int steps;
};

// `Ends` says where a sum starts and where it goes: `start(row, vector)` and `finish(row, vector, sums)`.
template <class Dot, int kRows, int kVectors, bool kPrefetches, class Ends>
__attribute__((noinline)) void multiply_tile(const TileOperands& operands, const Ends& shared_ends,
                                             PacedPrefetcher paced = {}) {
    using Words = typename Dot::Words;
    const Ends ends = shared_ends;  // A copy, which the stores cannot alias.
    Prefetcher prefetcher = kPrefetches ? *paced.prefetcher : Prefetcher{};
    decltype(ends.start(0, 0)) sums[kRows][kVectors];
    AA_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i)
        sums[i / kVectors][i % kVectors] = ends.start(i / kVectors, i % kVectors);

    const auto* word = static_cast<const uint32_t*>(operands.rows);
    const uint32_t* const end = word + operands.steps;
    const uint32_t* step = operands.columns;
    do {
        const uint32_t* const pause = kPrefetches && end - word > paced.steps ? word + paced.steps : end;
        if constexpr (kPrefetches) prefetcher.advance<2>();
        do {
            Words columns[kVectors];
            AA_UNROLL
            for (int v = 0; v < kVectors; ++v) columns[v] = load<Words>(step + v * Dot::Simd::kLanes);
            AA_UNROLL
            for (int row = 0; row < kRows; ++row) {
                const auto repeated = broadcast<Words>(load<uint32_t>(word + row * operands.row_stride));
                AA_UNROLL
                for (int v = 0; v < kVectors; ++v) sums[row][v] = Dot::accumulate(sums[row][v], repeated, columns[v]);
            }
            step += operands.step_stride;
        } while (++word != pause);
    } while (word != end);

    if constexpr (kPrefetches) *paced.prefetcher = prefetcher;
    AA_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i)
        ends.finish(i / kVectors, i % kVectors, sums[i / kVectors][i % kVectors]);
}

// Multiplies as many of `rows` and `vectors` as fit in registers. They and the steps are at least 1.
// A PacedPrefetcher may follow the other arguments.
template <class Dot, int kRows = Dot::Simd::kTileRows, int kVectors = Dot::Simd::kTileVectors, class Ends,
          class... Optional>
AA_INLINE void multiply_up_to(int rows, int vectors, const TileOperands& operands, const Ends& ends,
                              Optional... prefetcher) {
    if constexpr (kRows > 1 && kVectors == Dot::Simd::kTileVectors) {
        if (rows < kRows) return multiply_up_to<Dot, kRows - 1, kVectors>(rows, vectors, operands, ends, prefetcher...);
    }
    if constexpr (kVectors > 1) {
        if (vectors < kVectors) {
            return multiply_up_to<Dot, kRows, kVectors - 1>(rows, vectors, operands, ends, prefetcher...);
        }
    }
    multiply_tile<Dot, kRows, kVectors, sizeof...(prefetcher) != 0>(operands, ends, prefetcher...);
}

}  // namespace aa::cpu
