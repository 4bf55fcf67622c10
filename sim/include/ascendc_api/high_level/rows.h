// The high-level calls on the rows or columns of a matrix: norms, reductions and Broadcast.
#pragma once

#include "library_tilings.h"
#include "workbench.h"

namespace AscendC::Pattern::Reduce {

struct AR {};
struct RA {};

}  // namespace AscendC::Pattern::Reduce

namespace ascendsim {

// Without `beta`, `mean` and `variance`, it is an RMS norm.
struct Norm {
    Address dst;
    Address src;
    Address gamma;
    float epsilon;
    Address beta = {};
    Address mean = {};
    Address variance = {};

    template <typename Tiling>
    void run(Workbench& bench, const Tiling& tiling) const {
        const int64_t rows = int64_t{tiling.bLength} * tiling.sLength;
        const int64_t columns = tiling.originalHLength;
        const bool centres = beta.memory != Memory::kNone;
        const int64_t floats = (src.type == DType::kFloat ? 1 : 3) * tiling.hLength + 2 * Workbench::kLanes + 32;
        bench.in_runs(rows, floats, 1, AscendC::MAX_REPEAT_TIMES, [&](int64_t first, int64_t count) {
            const auto rows_of = [&](const Address& all) {
                return Matrix{all, rows, columns, tiling.hLength}.part(first, count);
            };
            const auto mean_of = [&](const Matrix& values, const Address& kept) {
                const Matrix sums = bench.reduce_rows(VectorOp::kAdd, values);
                bench.map(VectorOp::kMul, sums, sums, 1.0F / static_cast<float>(columns));
                if (centres) bench.store_anywhere({Matrix{kept, 1, rows, rows}.find(0, first), 1, count, count}, sums);
                return sums;
            };
            const auto weights = [&](const Address& row) { return bench.widened({row, 1, columns, tiling.hLength}); };
            Matrix x = bench.widened(rows_of(src));
            const Matrix result = src.type == DType::kFloat ? rows_of(dst) : x;
            if (centres) {
                bench.combine_rows(VectorOp::kSub, result, x, mean_of(x, mean));
                x = result;
            }
            const Matrix squares = bench.take_like(x);
            bench.combine(VectorOp::kMul, squares, x, x);
            const Matrix spread = mean_of(squares, variance);
            bench.map(VectorOp::kAdd, spread, spread, epsilon);
            bench.map(VectorOp::kSqrt, spread, spread);
            bench.combine_rows(VectorOp::kDiv, result, x, spread);
            bench.combine(VectorOp::kMul, result, result, weights(gamma));
            if (centres) {
                const Matrix shift{squares.at, 1, columns, squares.stride};
                bench.store(shift, {beta, 1, columns, tiling.hLength});
                bench.combine(VectorOp::kAdd, result, result, shift);
            }
            bench.store(rows_of(dst), result);
        });
    }
};

template <typename Pattern, typename T>
void reduce_matrix(Workbench& bench, VectorOp op, const AscendC::LocalTensor<T>& dst,
                   const AscendC::LocalTensor<T>& src, const uint32_t* shape) {
    const Matrix values = as_matrix(src, shape[0], shape[1], whole(shape[1], kBlockBytes / sizeof(T)));
    if constexpr (std::is_same_v<Pattern, AscendC::Pattern::Reduce::AR>) {
        // One instruction can fold a whole row, so this needs no space.
        for (int64_t row = 0; row<values.rows; row += values.columns> Workbench::kLanes ? 1 : 248) {
            const bool is_long = values.columns > Workbench::kLanes;
            const Lanes leading{Lanes::Kind::kLeading, shape[1], 0, smaller(248, values.rows - row)};
            reduce(bench.call(), {op,
                                  is_long ? Reduction::kAll : Reduction::kRepeat,
                                  ResultForm::kValue,
                                  is_long ? first(values.columns) : leading,
                                  at(dst[row]),
                                  1,
                                  {values.find(row), 1, is_long ? 8 : values.blocks_per_row()}});
        }
    } else {
        const Matrix result = as_vector(dst, values.columns);
        bench.store(result, values.part(0, 1));
        for (int64_t row = 1; row < values.rows; ++row) bench.combine(op, result, result, values.part(row, 1));
    }
}

template <typename T>
void broadcast(Workbench& bench, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src, int64_t rows,
               int64_t columns, bool repeats_row, bool has_all_rows) {
    if (repeats_row && has_all_rows) return bench.store(as_vector(dst, rows * columns), as_vector(src, rows * columns));
    if (!repeats_row && !has_all_rows && rows > 1) return broadcast(bench, dst, src, 1, rows * columns, false, true);
    const Matrix out = as_matrix(dst, rows, columns, columns);
    const bool is_aligned = rows == 1 || columns * sizeof(T) % kBlockBytes == 0;
    if (repeats_row && is_aligned) {
        bench.in_runs(rows, 0, 1, AscendC::MAX_REPEAT_TIMES, [&](int64_t first, int64_t count) {
            bench.store(out.part(first, count), as_matrix(src, count, columns, 0));
        });
    } else if (is_aligned) {
        bench.in_runs(whole(rows, 16), 8, 16, AscendC::MAX_REPEAT_TIMES, [&](int64_t first, int64_t count) {
            const Matrix part = out.part(first, smaller(count, rows - first));
            bench.spread_rows(part, as_vector(src[first], part.rows));
        });
    } else {
        // Rows that start within a block are filled by the scalar unit.
        drain(bench.call(), Pipe::kVector);
        for (int64_t i = 0; i < rows * columns; ++i)
            dst.SetValue(i, src.GetValue(repeats_row ? i % columns : i / columns));
        order_pipes<AscendC::HardEvent::S_V>(bench.call().site);
    }
}

}  // namespace ascendsim

namespace AscendC {

ASCENDSIM_WITH_SPACE(RmsNorm, (typename T, bool isBasicBlock = false),
                     (const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& gamma),
                     (const T epsilon, const RmsNormTiling& tiling, ASCENDSIM_SITE),
                     ascendsim::Norm{ascendsim::at(dst), ascendsim::at(src), ascendsim::at(gamma), epsilon}.run(bench,
                                                                                                                tiling))
ASCENDSIM_WITH_SPACE(
    LayerNorm, (typename T, bool isReuseSource = false),
    (const LocalTensor<T>& dst, const LocalTensor<T>& mean, const LocalTensor<T>& variance, const LocalTensor<T>& src,
     const LocalTensor<T>& gamma, const LocalTensor<T>& beta),
    (const T epsilon, const LayerNormTiling& tiling, ASCENDSIM_SITE), using ascendsim::at;
    ascendsim::Norm{at(dst), at(src), at(gamma), epsilon, at(beta), at(mean), at(variance)}.run(bench, tiling))

#define ASCENDSIM_REDUCE(Name, op)                                                         \
    ASCENDSIM_WITH_SPACE(Name, (typename T, typename Pattern, bool isReuseSource = false), \
                         (const LocalTensor<T>& dst, const LocalTensor<T>& src),           \
                         (const uint32_t srcShape[], bool, ASCENDSIM_SITE),                \
                         ascendsim::reduce_matrix<Pattern>(bench, ascendsim::VectorOp::op, dst, src, srcShape))
ASCENDSIM_REDUCE(ReduceSum, kAdd)
ASCENDSIM_REDUCE(ReduceMax, kMax)
ASCENDSIM_REDUCE(ReduceMin, kMin)
#undef ASCENDSIM_REDUCE

#define ASCENDSIM_BROADCAST(Name)                                                                                     \
    ASCENDSIM_WITH_SPACE(                                                                                             \
        Name, (typename T, int32_t dim, int32_t axis, bool isReuseSource = false),                                    \
        (const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t dstShape[], const uint32_t srcShape[]), \
        (ASCENDSIM_SITE),                                                                                             \
        ascendsim::broadcast(bench, dst, src, dim == 1 ? 1 : dstShape[0], dstShape[dim - 1],                          \
                             srcShape[dim - 1] == dstShape[dim - 1], dim == 2 && srcShape[0] == dstShape[0]))
ASCENDSIM_BROADCAST(Broadcast)
ASCENDSIM_BROADCAST(BroadCast)
#undef ASCENDSIM_BROADCAST

}  // namespace AscendC
