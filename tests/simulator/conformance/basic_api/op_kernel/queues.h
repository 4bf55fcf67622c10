// Queues, and the flags that they take.
#pragma once

#include "../../probe/op_kernel/arguments.h"

// Negates its input through queues in a pool, which it never resets. It may hold flag 0 of one of their events
// meanwhile.
__aicore__ inline void pooled_queues(const Arguments& arguments, bool holds_flag) {
    const uint32_t count = arguments.a_bytes / sizeof(float);
    TPipe pipe;
    TBufPool<TPosition::VECCALC> pool;
    TQue<TPosition::VECIN, 1> in;
    TQue<TPosition::VECOUT, 1> out;
    pipe.InitBufPool(pool, 2 * arguments.a_bytes);
    pool.InitBuffer(in, 1, arguments.a_bytes);
    pool.InitBuffer(out, 1, arguments.a_bytes);
    if (holds_flag) SetFlag<HardEvent::MTE3_V>(EVENT_ID0);

    LocalTensor<float> x = in.AllocTensor<float>();
    DataCopy(x, global<float>(arguments.a), count);
    in.EnQue(x);
    x = in.DeQue<float>();
    LocalTensor<float> y = out.AllocTensor<float>();
    Muls(y, x, -1.0F, static_cast<int32_t>(count));
    in.FreeTensor(x);
    out.EnQue(y);
    y = out.DeQue<float>();
    DataCopy(global<float>(arguments.out), y, count);
    out.FreeTensor(y);

    if (holds_flag) WaitFlag<HardEvent::MTE3_V>(EVENT_ID0);
}
