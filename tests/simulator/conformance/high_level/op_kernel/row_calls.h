// The high-level vector calls. The statistics of a norm follow its result.
#pragma once

#include "operands.h"

template <typename T>
struct RowCalls {
    const RowOptions& options;
    LocalTensor<T> y, x, second, third;
    uint32_t count = options.rows * options.stride;

    template <typename... Space>
    __aicore__ void pointwise(const Space&... space) {
        const RowCall call = options.call;
        if (call == RowCall::kSigmoid) Sigmoid(y, x, space..., count);
        if (call == RowCall::kTanh) Tanh(y, x, space..., count);
        if (call == RowCall::kGelu) Gelu(y, x, space..., count);
        if (call == RowCall::kFasterGelu) FasterGelu(y, x, space..., count);
        if (call == RowCall::kSilu) Silu(y, x, count);
        if (call == RowCall::kSwiGlu) SwiGLU(y, second, x, 0.5F, space..., count);
        if (call == RowCall::kGeGlu) GeGLU(y, second, x, space..., count);
        if (call == RowCall::kReGlu) ReGlu(y, second, x, space..., count);
    }

    template <typename... Space>
    __aicore__ void norms(const Space&... space) {
        const RowCall call = options.call;
        LayerNormTiling tiling = options.layer_norm;
        if (call == RowCall::kRmsNorm) RmsNorm(y, x, second, space..., T(0.25F), options.rms_norm);
        if (call == RowCall::kLayerNorm)
            LayerNorm(y, y[count], y[count + options.rows], x, second, third, space..., T(0.25F), tiling);
        if (call != RowCall::kLayerNormRstd) return;
        const auto statistics = y[count].template ReinterpretCast<float>();
        LayerNorm(y, statistics, statistics[options.rows], x, second, third, 0.25F, space...,
                  LayerNormPara{options.rows, options.columns, options.stride}, options.separate);
    }

    template <typename... Space>
    __aicore__ void reshape(const Space&... space) {
        const RowCall call = options.call;
        const uint32_t shape[] = {options.rows, options.columns};
        const uint32_t row[] = {1, options.columns};
        const uint32_t column[] = {options.rows, 1};
        if (call == RowCall::kRepeatRow) Broadcast<T, 2, 0>(y, x, shape, row, space...);
        if (call == RowCall::kRepeatColumn) Broadcast<T, 2, 1>(y, x, shape, column, space...);
        if constexpr (sizeof(T) == 4) {
            if (call == RowCall::kSum) Sum(y, x, space..., SumParams{options.rows, options.stride, options.columns});
            if (call == RowCall::kRowSums) ReduceSum<T, Pattern::Reduce::AR>(y, x, space..., shape, true);
            if (call == RowCall::kRowMeans) ReduceMean<T, Pattern::Reduce::AR>(y, x, space..., shape, true);
            if (call == RowCall::kColumnMaxima) ReduceMax<T, Pattern::Reduce::RA>(y, x, space..., shape, true);
        }
    }

    template <typename... Space>
    __aicore__ void run(const Space&... space) {
        reshape(space...);
        if constexpr (sizeof(T) > 1) {
            pointwise(space...);
            norms(space...);
        }
    }
};

template <typename T>
__aicore__ inline void call_on_rows(const Tensors& tensors, const HighLevelTiling& given) {
    TPipe pipe;
    const RowOptions& options = given.rows;
    if constexpr (sizeof(T) > 1) {
        if (options.call == RowCall::kInitOutput) return InitOutput(tensor_at<T>(tensors.out), options.columns, T(3));
    }
    const auto input = [&](int index) { return load<T>(pipe, tensors.inputs[index], given.bytes[index]); };
    RowCalls<T> calls{options, allocate<T>(pipe, given.bytes[3]), input(0), input(1), input(2)};
    if (options.space_bytes == 0) {
        calls.run();
    } else {
        calls.run(allocate<uint8_t>(pipe, options.space_bytes));
    }
    SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
    WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
    DataCopyPad(tensor_at<T>(tensors.out), calls.y, DataCopyExtParams{1, given.bytes[3], 0, 0, 0});
}
