// The inner loops of the backward passes. Their operands are widened to fp32 first, so one product serves them all.
#pragma once

#include "op_cpu/common/register_tile.h"
#include "op_cpu/simd/floats.h"

namespace aa::cpu {

// rows [count][steps] x matrix [steps][width]. Strides count floats. The width is rounded up to whole vectors.
struct MatrixProduct {
    const float* rows;
    int64_t row_stride;
    int count;
    const float* matrix;
    int64_t pitch;
    int steps;
    int width;
    float* const* targets;  // One for each row. Where the product adds, several may be the same.
    int column;             // Of the targets, at which the result starts.
    bool adds;
};

// The scores of some keys and their gradients, each [key][lanes].
struct ScoredKeys {
    float* scores;
    const float* grads;
    int keys;
    int heads;
    int lanes;
    float scale;
    const float* lse;
    const float* deltas;
    float* weights;  // [key][2][heads]: the gradients of the scores, and then the probabilities.
};

struct GradientKernels {
    // `width` is a multiple of 16.
    void (*widen)(const char* const* rows, int count, int width, float* to, int64_t pitch);
    void (*narrow)(const float* from, int width, char* to);
    void (*multiply)(const MatrixProduct& product);
    void (*weigh)(const ScoredKeys& job);
};

template <class Level, bool kBf16>
struct GradientLoops {
    using Ops = FloatOps<Level>;
    using Floats = typename Level::Floats;

    static constexpr Element kElement = kBf16 ? Element::kBf16 : Element::kHalf;
    static constexpr int kLanes = Level::kLanes;

    static void widen(const char* const* rows, int count, int width, float* to, int64_t pitch) {
        constexpr int kRowsAhead = 4;
        for (int row = 0; row < count; ++row, to += pitch) {
            if (row + kRowsAhead < count) prefetch_row(rows[row + kRowsAhead], int64_t{2} * width);
            for (int i = 0; i < width; i += kLanes) store(to + i, Ops::template read<kElement>(rows[row] + 2 * i));
        }
    }

    static void narrow(const float* from, int width, char* to) {
        Ops::template write_row<kElement>(to, width, [&](int i) { return load<Floats>(from + i); });
    }

    // A vector may run into what follows it, which is written later.
    static void weigh(const ScoredKeys& job) {
        for (int key = 0; key < job.keys; ++key) {
            float* const scores = job.scores + key * job.lanes;
            float* const weights = job.weights + 2 * key * job.heads;
            for (int i = 0; i < job.heads; i += kLanes) {
                const Floats logs = load<Floats>(scores + i) * job.scale - load<Floats>(job.lse + i);
                const Floats probabilities = Ops::exp(logs > 0.0F ? Floats{} : logs);
                const Floats grads = load<Floats>(job.grads + key * job.lanes + i) - load<Floats>(job.deltas + i);
                store(scores + i, probabilities);
                store(weights + i, probabilities * grads * job.scale);
            }
            for (int i = 0; i < job.heads; i += kLanes) store(weights + job.heads + i, load<Floats>(scores + i));
        }
    }
};

template <class Level>
struct FloatProduct {
    using Simd = Level;
    using Floats = typename Simd::Floats;
    using Words = typename Simd::Words;

    static AA_INLINE Floats accumulate(Floats sum, Words row, Words columns) {
        return Simd::multiply_add(bit_cast<Floats>(row), bit_cast<Floats>(columns), sum);
    }

    // A strip of the matrix stays in cache while all rows pass over it, in tiles of nearly equal height.
    static void run(const MatrixProduct& product) {
        constexpr int kRows = kFloatTileRows<Simd>;
        constexpr int kStrip = Simd::kTileVectors * Simd::kLanes;
        const int tiles = (product.count + kRows - 1) / kRows;
        if (tiles == 0) return;
        const int height = product.count / tiles;
        const int higher = product.count % tiles;
        for (int column = 0; column < product.width; column += kStrip) {
            const int vectors = (product.width - column + Simd::kLanes - 1) / Simd::kLanes;
            const auto* strip = reinterpret_cast<const uint32_t*>(product.matrix + column);
            for (int tile = 0, row = 0; tile < tiles; ++tile) {
                const int rows = height + (tile < higher ? 1 : 0);
                const Ends ends{product.targets + row, product.column + column, product.adds};
                // Scattered sums are seldom in cache.
                for (int i = 0; product.adds && i < rows; ++i) {
                    prefetch_row(ends.targets[i] + ends.column + kStrip, kStrip * sizeof(float));
                }
                const TileOperands operands{product.rows + row * product.row_stride, product.row_stride, strip,
                                            product.pitch, product.steps};
                multiply_up_to<FloatProduct, kRows>(rows, vectors, operands, ends);
                row += rows;
            }
        }
    }

private:
    struct Ends {
        float* const* targets;
        int column;
        bool adds;

        AA_INLINE Floats start(int /*row*/, int /*vector*/) const { return Floats{}; }
        AA_INLINE void finish(int row, int vector, Floats sums) const {
            float* to = targets[row] + column + vector * Simd::kLanes;
            store(to, adds ? sums + load<Floats>(to) : sums);
        }
    };
};

template <class Level, bool kBf16>
constexpr GradientKernels kGradientKernelsOf = {GradientLoops<Level, kBf16>::widen, GradientLoops<Level, kBf16>::narrow,
                                                FloatProduct<Level>::run, GradientLoops<Level, kBf16>::weigh};

}  // namespace aa::cpu
