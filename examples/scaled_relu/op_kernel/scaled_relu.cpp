// y = max(x, 0) * scale, in the usual style of queues. The cores take tiles in turn.
#include "kernel_operator.h"
#include "scaled_relu_tiling.h"

using namespace AscendC;

extern "C" __global__ __aicore__ void scaled_relu(GM_ADDR x, GM_ADDR y, [[maybe_unused]] GM_ADDR workspace,
                                                  GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    REGISTER_TILING_DEFAULT(ScaledReluTiling);
    GET_TILING_DATA(plan, tiling);
    using T = DTYPE_X;

    GlobalTensor<T> input;
    GlobalTensor<T> output;
    input.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(x));
    output.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(y));
    TPipe pipe;
    TQue<TPosition::VECIN, 1> arriving;
    TQue<TPosition::VECOUT, 1> leaving;
    pipe.InitBuffer(arriving, 2, kScaledReluTile * sizeof(T));
    pipe.InitBuffer(leaving, 2, kScaledReluTile * sizeof(T));

    for (uint64_t first = GetBlockIdx() * kScaledReluTile; first < plan.count;
         first += GetBlockNum() * kScaledReluTile) {
        const int32_t count = plan.count - first < kScaledReluTile ? plan.count - first : kScaledReluTile;
        const DataCopyExtParams tile(1, count * sizeof(T), 0, 0, 0);

        LocalTensor<T> values = arriving.AllocTensor<T>();
        DataCopyPad(values, input[first], tile, DataCopyPadExtParams<T>());
        arriving.EnQue(values);

        values = arriving.DeQue<T>();
        LocalTensor<T> results = leaving.AllocTensor<T>();
        Relu(results, values, count);
        // Muls needs Relu's result. The compiler's auto-sync, on by default, puts the barrier between them.
        Muls(results, results, static_cast<T>(plan.scale), count);
        arriving.FreeTensor(values);
        leaving.EnQue(results);

        results = leaving.DeQue<T>();
        DataCopyPad(output[first], results, tile);
        leaving.FreeTensor(results);
    }
}
