#include "lasting_state.h"

// CANN generates this struct from the host's declaration; the linter sees the kernel without it.
#ifndef ASCENDSIM_KERNEL_ENTRY
struct FaultsTiling {
    uint8_t faulty;
    int64_t kernel;
};
REGISTER_TILING_DEFAULT(FaultsTiling);
#endif

extern "C" __global__ __aicore__ void faults(GM_ADDR x, GM_ADDR absent, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    GET_TILING_DATA(choice, tiling);
    Bench t;
    t.faulty = choice.faulty != 0;
    t.x.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(x));
    t.y.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(y));
    t.absent.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(absent));
    t.workspace.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(GetUserWorkspace(workspace)));

    const Kernel& kernel = kernels[choice.kernel];
    if (kernel.cores == Kernel::ALL || (kernel.cores == Kernel::CUBE ? ASCEND_IS_AIC : t.first())) kernel.run(t);
    if (t.first() && kernel.run == ends_with_work_in_flight) return;
    PipeBarrier<PIPE_ALL>();
    if (!t.first() || kernel.run == output_depends_on_poison || kernel.run == output_left_unwritten) return;
    t.load();
    DataCopy(t.y, t.a, kCount);
    PipeBarrier<PIPE_ALL>();
}
