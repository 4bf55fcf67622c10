// Arithmetic between a matrix in UB and one value for each of its rows or columns.
#pragma once

#include "tensors.h"

namespace aa {

enum class Op : uint8_t { kAdd, kSub, kMul, kDiv, kExactDiv };

#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
// The 950's plain division may be one ulp off. The form that also keeps subnormal numbers is several times as long.
constexpr AscendC::DivConfig kExactDivision = {AscendC::DivAlgo::PRECISION_0ULP_FTZ_TRUE};
#endif

template <Op kOp>
__aicore__ inline void apply(const LocalTensor<float>& data, const LocalTensor<float>& operand, uint64_t lanes,
                             int32_t repeats, const AscendC::BinaryRepeatParams& strides) {
    if constexpr (kOp == Op::kAdd) AscendC::Add(data, data, operand, lanes, repeats, strides);
    if constexpr (kOp == Op::kSub) AscendC::Sub(data, data, operand, lanes, repeats, strides);
    if constexpr (kOp == Op::kMul) AscendC::Mul(data, data, operand, lanes, repeats, strides);
    if constexpr (kOp == Op::kDiv) AscendC::Div(data, data, operand, lanes, repeats, strides);
    if constexpr (kOp == Op::kExactDiv) {
#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
        AscendC::Div<float, true, kExactDivision>(data, data, operand, lanes, repeats, strides);
#else
        AscendC::Div(data, data, operand, lanes, repeats, strides);
#endif
    }
}

// Gives each value a block of its own, `step` blocks apart.
__aicore__ inline void spread_over_blocks(const LocalTensor<float>& target, const LocalTensor<float>& values,
                                          int32_t count, uint16_t step = 1) {
    vector_barrier();
    AscendC::Brcb(target, values, ceil_div(count, kFloatsPerBlock),
                  AscendC::BrcbRepeatParams(step, step * kFloatsPerBlock));
}

// An instruction covers 64 columns of every row. Those groups of columns lie `group_step` floats apart.
struct Matrix {
    LocalTensor<float> data;
    int32_t rows;
    int32_t columns;
    int32_t row_step;
    int32_t group_step = kFloatLanes;

    __aicore__ inline int32_t groups() const { return ceil_div(columns, kFloatLanes); }
    __aicore__ inline LocalTensor<float> group(int32_t index) const { return data[index * group_step]; }
    __aicore__ inline uint64_t lanes(int32_t index) const {
        return smaller(kFloatLanes, columns - index * kFloatLanes);
    }

    // For a second source whose blocks and repeats lie this many blocks apart.
    __aicore__ inline AscendC::BinaryRepeatParams strides(uint8_t block_step, uint8_t repeat_step) const {
        const auto pitch = static_cast<uint8_t>(row_step / kFloatsPerBlock);
        return {1, 1, block_step, pitch, pitch, repeat_step};
    }

    // `spread` comes from spread_over_blocks with the same step.
    template <Op kOp>
    __aicore__ inline void by_row(const LocalTensor<float>& spread, uint8_t step = 1) const {
        vector_barrier();
        for (int32_t i = 0; i < groups(); ++i) apply<kOp>(group(i), spread, lanes(i), rows, strides(0, step));
    }

    template <Op kOp>
    __aicore__ inline void by_column(const LocalTensor<float>& values) const {
        vector_barrier();
        for (int32_t i = 0; i < groups(); ++i)
            apply<kOp>(group(i), values[i * kFloatLanes], lanes(i), rows, strides(1, 0));
    }
};

}  // namespace aa
