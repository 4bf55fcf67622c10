// Fills each tensor of its output with its place in the list, in ways that outside kernels use.
#include "kernel_operator.h"

struct HabitsTiling {
    int32_t habit;
};

extern "C" __global__ __aicore__ void habits(GM_ADDR, GM_ADDR y, GM_ADDR, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_1);
    GET_TILING_DATA_WITH_STRUCT(HabitsTiling, given, tiling);
    if (given.habit != 1) {
        if ASCEND_IS_AIC
            return;
    }
    AscendC::TPipe pipe;
    AscendC::TQue<AscendC::TPosition::VECOUT, 1> queue;
    pipe.InitBuffer(queue, 1, 32);
    if ASCEND_IS_AIC {
        AscendC::Duplicate(AscendC::LocalTensor<float>(AscendC::TPosition::VECCALC, 0, 8), 0.0F, 8);
        AscendC::PipeBarrier<PIPE_V>();
        return;
    }
    const AscendC::ListTensorDesc outputs(y);
    for (uint32_t i = 0; i < outputs.GetSize(); ++i) {
        auto values = queue.AllocTensor<float>();
        AscendC::Duplicate(values, static_cast<float>(i), 8);
        queue.EnQue(values);
        values = queue.DeQue<float>();
        if (given.habit == 2) values = queue.DeQue<float>();  // empty
        AscendC::GlobalTensor<float> out;
        out.SetGlobalBuffer(outputs.GetDataPtr<float>(i));
        AscendC::DataCopy(out, values, 8);
        queue.FreeTensor(values);
    }
}
