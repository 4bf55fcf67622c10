#define ASCENDC_CUBE_ONLY
#include "products.h"

// The tile's shape comes from here, and not from the host.
constexpr MatmulConfig kConfig = GetMMConfig<MatmulConfigMode::CONFIG_MDL>(MatmulShapeParams{0, 0, 0, 32, 48, 64});
constexpr MatmulApiStaticTiling kTiling = GetMatmulApiTiling<InGm<half>, InGm<half>, InGm<float>, InGm<half>>(kConfig);

extern "C" __global__ __aicore__ void cube_only(GM_ADDR a, GM_ADDR b, GM_ADDR c, GM_ADDR out, GM_ADDR, GM_ADDR tiling) {
    GET_TILING_DATA_WITH_STRUCT(HighLevelTiling, given, tiling);
    TPipe pipe;
    Matmul<InGm<half>, InGm<half>, InGm<float>, InGm<half>, kTiling> object;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), object, &given.matmul.cube);
    const Tensors tensors{{a, b, c}, out};
    Product<decltype(object)>{object, tensors, given.matmul}.into_global_memory();
}
