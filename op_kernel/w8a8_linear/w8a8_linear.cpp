// y = (x . weight) * alpha * x_scale + bias * beta, with the product in int32 on the cube.
#include "cube_core.h"
#include "kernel_operator.h"
#include "lib/matmul_intf.h"  // CANN wraps a mixed kernel in code that needs it.
#include "vector_core.h"

extern "C" __global__ __aicore__ void w8a8_linear(GM_ADDR x, GM_ADDR weight, GM_ADDR bias, GM_ADDR alphas,
                                                  GM_ADDR x_scale, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    REGISTER_TILING_DEFAULT(W8a8LinearTiling);
    GET_TILING_DATA(tiling_data, tiling);
    AscendC::InitSocState();

    const aa::w8a8_linear::Arguments arguments{
        x, weight, bias, alphas, x_scale, y, AscendC::GetUserWorkspace(workspace), tiling_data};
    if ASCEND_IS_AIC {
        aa::w8a8_linear::CubeCore(arguments).run();
    } else {
        aa::w8a8_linear::VectorCore(arguments).run();
    }
    AscendC::PipeBarrier<PIPE_ALL>();
}
