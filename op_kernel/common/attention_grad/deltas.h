// Before the rounds, the vector cores work out delta = out_grad . out - lse_grad for every head of every row.
#pragma once

#include "../broadcast.h"
#include "arguments.h"

namespace aa::attention_grad {

// Leaves each row's sum in `sums`, and spoils the matrix.
__aicore__ inline void sum_rows(const LocalTensor<float>& sums, const Matrix& matrix) {
    const auto pitch = static_cast<uint8_t>(matrix.row_step / kFloatsPerBlock);
    for (int32_t i = 1; i < matrix.groups(); ++i) {
        vector_barrier();
        apply<Op::kAdd>(matrix.data, matrix.group(i), matrix.lanes(i), matrix.rows, matrix.strides(1, pitch));
    }
    vector_barrier();
    AscendC::WholeReduceSum(sums, matrix.data, static_cast<int32_t>(matrix.lanes(0)), matrix.rows, 1, 1, pitch);
}

__aicore__ inline void find_deltas(const Arguments& arguments, Staging& staging) {
    constexpr int32_t kNarrow = 2;
    constexpr int32_t kWide = sizeof(float);
    const AttentionGradProblem& problem = arguments.tiling.problem;
    const int32_t width = arguments.width();
    const int32_t most = smaller(kTileFloats / width, kMaxIndexedGroup);
    const int64_t all = arguments.tiling.work.total_rows * problem.forward.key_heads * arguments.heads();
    const int64_t workers = AscendC::GetBlockNum() * kVectorsPerCube;
    for (int64_t first = AscendC::GetBlockIdx() * most; first < all; first += workers * most) {
        const auto heads = static_cast<int32_t>(smaller<int64_t>(all - first, most));
        const int32_t count = heads * width;
        const RowCopy vectors{kNarrow, 1, count, count, count * kNarrow};
        const RowCopy numbers{kWide, 1, heads, heads, heads * kWide};
        const Bytes in = staging.begin_load();
        vectors.load(in, arguments.out_grad, first * width);
        vectors.load(in[kSecondTile * kWide], arguments.out, first * width);
        if (problem.has_lse_grad != 0) numbers.load(in[kAfterTiles * kWide], arguments.lse_grad, first);

        const Bytes out = staging.begin_compute().out;
        const LocalTensor<float> products = out.ReinterpretCast<float>();
        const LocalTensor<float> deltas = products[kAfterTiles];
        const LocalTensor<half> unused = in.ReinterpretCast<half>();
        to_float(products, in, problem.forward.element, count, unused);
        to_float(products[kSecondTile], in[kSecondTile * kWide], problem.forward.element, count, unused);
        vector_barrier();
        AscendC::Mul(products, products, products[kSecondTile], count);
        sum_rows(deltas, {products, heads, width, width});
        if (problem.has_lse_grad != 0) {
            vector_barrier();
            AscendC::Sub(deltas, deltas, in.ReinterpretCast<float>()[kAfterTiles], heads);
        }
        staging.begin_store();
        numbers.store(arguments.delta, first, out[kAfterTiles * kWide]);
        staging.end_store();
    }
}

}  // namespace aa::attention_grad
