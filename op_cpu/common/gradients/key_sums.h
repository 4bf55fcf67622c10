// The fp32 sums of the keys' gradients. Each key has one thread as its owner, so they add up in a fixed order.
#pragma once

#include <algorithm>

#include "op_cpu/common/arena.h"
#include "op_cpu/common/gradients/product_kernels.h"
#include "op_cpu/common/parallel.h"

namespace aa::cpu {

// By a hash, so that no pattern of picks leaves a thread idle.
inline int owner_of(int32_t row, int owners) {
    return static_cast<int>(uint64_t{static_cast<uint32_t>(row) * 2654435761U} * owners >> 32);
}

// An odd number of cache lines, so that a strip of a matrix spreads over all of a cache's sets.
inline int64_t spread_pitch(int64_t floats) { return (divide_up(floats, kMaxLanes) | 1) * kMaxLanes; }

class KeySums {
public:
    KeySums(Arena& arena, int64_t rows, int64_t width)
        : rows_(rows), width_(width), sums_(arena.take<float>(rows * width)) {}

    float* row(int64_t index) const { return sums_ + index * width_; }

    void clear(int threads) const {
        for_each_piece(rows_, kRowsPerPiece, threads,
                       [&](int64_t begin, int64_t end) { std::fill(row(begin), row(end), 0.0F); });
    }

    // Rounds some rows and columns to 16 bits.
    void write(const GradientKernels& kernels, char* out, int64_t first_row, int64_t rows, int column, int width,
               int threads) const {
        for_each_piece(rows, kRowsPerPiece, threads, [&](int64_t begin, int64_t end) {
            for (int64_t i = begin; i < end; ++i)
                kernels.narrow(row(first_row + i) + column, width, out + 2 * i * width);
        });
    }

private:
    static constexpr int64_t kRowsPerPiece = 512;

    int64_t rows_;
    int64_t width_;
    float* sums_;
};

}  // namespace aa::cpu
