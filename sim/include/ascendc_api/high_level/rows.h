// The high-level calls on the rows or columns of a matrix: reductions and Broadcast.
#pragma once

#include "norms.h"
#include "workbench.h"

namespace AscendC::Pattern::Reduce {

struct AR {};
struct RA {};

}  // namespace AscendC::Pattern::Reduce

namespace ascendsim {

// One instruction can fold a whole row, so this needs no space.
inline void reduce_each_row(Workbench& bench, VectorOp op, const Matrix& result, const Matrix& values) {
    const bool is_long = values.columns * values.element() > kRepeatBytes;
    bench.in_runs(values.rows, 0, 1, is_long ? 1 : AscendC::MAX_REPEAT_TIMES, [&](int64_t row, int64_t count) {
        const Lanes leading{Lanes::Kind::kLeading, static_cast<uint64_t>(values.columns), 0, count};
        bench.order();
        reduce(bench.call(), {op,
                              is_long ? Reduction::kAll : Reduction::kRepeat,
                              ResultForm::kValue,
                              is_long ? first(values.columns) : leading,
                              result.find(0, row),
                              1,
                              {values.find(row), 1, is_long ? 8 : values.blocks_per_row()}});
    });
}

template <typename Pattern, bool kAverages, typename T>
void reduce_matrix(Workbench& bench, VectorOp op, const AscendC::LocalTensor<T>& dst,
                   const AscendC::LocalTensor<T>& src, const uint32_t* shape, bool is_padded) {
    constexpr bool kKeepsRows = std::is_same_v<Pattern, AscendC::Pattern::Reduce::AR>;
    const Matrix values = as_matrix(src, shape[0], shape[1], whole(shape[1], kBlockBytes / sizeof(T)));
    // The 950 takes rows as dense, whatever srcInnerPad says.
    if (values.stride != values.columns && values.rows > 1) {
        if (kChip.takes_unaligned_rows) not_implemented(bench.call(), "rows that end within a block");
        if (!is_padded) reject(bench.call(), "srcInnerPad must be true");
    }
    const Matrix result = as_vector(dst, kKeepsRows ? values.rows : values.columns);
    if (kKeepsRows) reduce_each_row(bench, op, result, values);
    bench.in_runs(1, 0, 1, 1, [&](int64_t, int64_t) {
        if (!kKeepsRows) bench.store(result, values.part(0, 1));
        for (int64_t row = 1; row < values.rows && !kKeepsRows; ++row)
            bench.combine(op, result, result, values.part(row, 1));
        if (kAverages) bench.map(VectorOp::kMul, result, result, 1.0F / static_cast<float>(shape[kKeepsRows ? 1 : 0]));
    });
}

// `dst` and `src` are dense. `src` has one row or all, and one column or all.
inline void broadcast(Workbench& bench, Matrix dst, Matrix src) {
    if (src.rows == dst.rows && src.columns == dst.columns) src = {src.at, 1, src.rows * src.columns, 0};
    if (src.rows == 1 && (src.columns == 1 || src.columns == dst.rows * dst.columns))
        dst = {dst.at, 1, dst.rows * dst.columns, dst.rows * dst.columns};
    const bool repeats_row = src.columns == dst.columns;
    const bool is_aligned = dst.rows == 1 || dst.columns * dst.element() % kBlockBytes == 0;
    if (repeats_row && !is_aligned && !kChip.takes_unaligned_rows)
        reject(bench.call(), "a row to repeat must be whole blocks");
    if (repeats_row && is_aligned && dst.columns * dst.element() % 2 == 0) {
        const int64_t pairs = dst.columns * dst.element() / 2;
        dst.at.type = src.at.type = DType::kUint16;
        bench.in_runs(dst.rows, 0, 1, AscendC::MAX_REPEAT_TIMES, [&](int64_t first, int64_t count) {
            bench.store(Matrix{dst.at, dst.rows, pairs, pairs}.part(first, count), {src.at, count, pairs, 0});
        });
    } else if (is_aligned && (dst.element() == 2 || dst.element() == 4)) {
        const int64_t unit = kBlockBytes / dst.element();
        bench.in_runs(whole(dst.rows, unit), 8, unit, AscendC::MAX_REPEAT_TIMES, [&](int64_t first, int64_t count) {
            const Matrix part = dst.part(first, smaller(count, dst.rows - first));
            bench.spread_rows(part, {src.find(first), 1, part.rows, part.rows});
        });
    } else {
        // The scalar unit fills in bytes, and rows that start within a block.
        drain(bench.call(), Pipe::kVector);
        uint64_t value = 0;
        for (int64_t i = 0; i < dst.rows * dst.columns; ++i) {
            if (repeats_row || i % dst.columns == 0)
                scalar_load(bench.call(), src.find(0, repeats_row ? i % dst.columns : i / dst.columns), &value,
                            dst.element());
            scalar_store(bench.call(), dst.find(0, i), &value, dst.element());
        }
        order_pipes<AscendC::HardEvent::S_V>(bench.call().site);
    }
}

template <int32_t kRank, int32_t kAxis, typename T>
void broadcast(Workbench& bench, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src,
               const uint32_t* dst_shape, const uint32_t* src_shape) {
    static_assert((kRank == 1 || kRank == 2) && (kAxis == 0 || kAxis == 1), "dim is 1 or 2, and axis 0 or 1");
    for (int axis = 0; axis < kRank; ++axis) {
        if (src_shape[axis] != dst_shape[axis] && src_shape[axis] != 1)
            reject(bench.call(), "each size of srcShape must be 1 or that of dstShape");
    }
    const auto dense = [](const AscendC::LocalTensor<T>& tensor, const uint32_t* shape) {
        return as_matrix(tensor, kRank == 1 ? 1 : shape[0], shape[kRank - 1], shape[kRank - 1]);
    };
    broadcast(bench, dense(dst, dst_shape), dense(src, src_shape));
}

}  // namespace ascendsim

namespace AscendC {

#define ASCENDSIM_REDUCE(Name, op, averages)                              \
    ASCENDSIM_WITH_SPACE(                                                 \
        Name, (typename T, typename Pattern, bool isReuseSource = false), \
        (const LocalTensor<T>& dst, const LocalTensor<T>& src),           \
        (const uint32_t srcShape[], bool srcInnerPad, ASCENDSIM_SITE),    \
        ascendsim::reduce_matrix<Pattern, averages>(bench, ascendsim::VectorOp::op, dst, src, srcShape, srcInnerPad))
ASCENDSIM_REDUCE(ReduceSum, kAdd, false)
ASCENDSIM_REDUCE(ReduceMean, kAdd, true)
ASCENDSIM_REDUCE(ReduceMax, kMax, false)
ASCENDSIM_REDUCE(ReduceMin, kMin, false)
#undef ASCENDSIM_REDUCE

struct SumParams {
    uint32_t outter = 1;
    uint32_t inner = 0;
    uint32_t n = 0;
};
ASCENDSIM_WITH_SPACE(
    Sum, (typename T, int32_t = -1, bool = false, bool = false), (const LocalTensor<T>& dst, const LocalTensor<T>& src),
    (const SumParams& sumParams, ASCENDSIM_SITE),
    ascendsim::reduce_each_row(bench, ascendsim::VectorOp::kAdd, ascendsim::as_vector(dst, sumParams.outter),
                               ascendsim::as_matrix(src, sumParams.outter, sumParams.n, sumParams.inner)))

#define ASCENDSIM_BROADCAST(Name)                                                                                     \
    ASCENDSIM_WITH_SPACE(                                                                                             \
        Name, (typename T, int32_t dim, int32_t axis, bool isReuseSource = false),                                    \
        (const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t dstShape[], const uint32_t srcShape[]), \
        (ASCENDSIM_SITE), ascendsim::broadcast<dim, axis>(bench, dst, src, dstShape, srcShape))
ASCENDSIM_BROADCAST(Broadcast)
ASCENDSIM_BROADCAST(BroadCast)
#undef ASCENDSIM_BROADCAST

}  // namespace AscendC
