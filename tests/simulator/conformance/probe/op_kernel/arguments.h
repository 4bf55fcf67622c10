// What every probe is given, and the steps that they share.
#pragma once

#include "kernel_operator.h"
#include "probe_tiling.h"

using namespace AscendC;

struct Arguments : ProbeTiling {
    GM_ADDR a;
    GM_ADDR b;
    GM_ADDR bias;
    GM_ADDR out;
};

template <typename T>
__aicore__ inline GlobalTensor<T> global(GM_ADDR address) {
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
    return tensor;
}

template <HardEvent kEvent>
__aicore__ inline void order() {
    SetFlag<kEvent>(EVENT_ID0);
    WaitFlag<kEvent>(EVENT_ID0);
}

template <typename T>
__aicore__ inline void write_out(const Arguments& arguments, const LocalTensor<T>& result) {
    PipeBarrier<PIPE_ALL>();
    DataCopy(global<T>(arguments.out), result, arguments.out_bytes / sizeof(T));
}
