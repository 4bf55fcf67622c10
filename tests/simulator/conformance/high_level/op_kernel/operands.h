#pragma once

#include "high_level_tiling.h"
#include "kernel_operator.h"

using namespace AscendC;

struct Tensors {
    GM_ADDR inputs[3];
    GM_ADDR out;
};

template <typename T>
__aicore__ inline GlobalTensor<T> tensor_at(GM_ADDR address) {
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
    return tensor;
}

template <typename T>
__aicore__ inline LocalTensor<T> allocate(TPipe& pipe, uint32_t bytes) {
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, bytes);
    return buffer.Get<T>();
}

template <typename T>
__aicore__ inline LocalTensor<T> load(TPipe& pipe, GM_ADDR from, uint32_t bytes) {
    const auto tensor = allocate<T>(pipe, bytes);
    DataCopyPad(tensor, tensor_at<T>(from), DataCopyExtParams{1, bytes, 0, 0, 0}, DataCopyPadExtParams<T>{});
    PipeBarrier<PIPE_ALL>();
    return tensor;
}
