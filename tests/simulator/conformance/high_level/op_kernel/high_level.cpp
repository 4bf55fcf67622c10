#include "products.h"
#include "row_calls.h"

constexpr MatmulConfig kRectifies = [] {
    MatmulConfig config = CFG_NORM;
    config.enableRelu = true;
    return config;
}();

template <typename A, typename B, typename C, typename Bias, const MatmulConfig& kConfig = CFG_NORM>
__aicore__ inline void multiply(const Tensors& tensors, const MatmulOptions& options) {
    TPipe pipe;
    if (options.flow == Flow::kOnCube) {
        MatmulImpl<A, B, C, Bias, kConfig> object;
        object.Init(&options.cube, &pipe);
        if ASCEND_IS_AIC
            Product<decltype(object)>{object, tensors, options}.into_global_memory();
        return;
    }
    Matmul<A, B, C, Bias, kConfig> object;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), object, &options.cube);
    if (GetBlockIdx() >= options.cube.usedCoreNum) return;
    Product<decltype(object)> product{object, tensors, options};
    if constexpr (C::pos == TPosition::GM) {
        product.into_global_memory();
    } else {
        options.flow == Flow::kAllThroughUb ? product.all_through_ub(pipe) : product.tiles_through_ub(pipe);
    }
}

// Only 16-bit operands may choose at run time whether they are transposed.
template <typename In, typename Out>
__aicore__ inline void multiply_either_way(const Tensors& tensors, const MatmulOptions& options) {
    options.turns_a ? multiply<InGm<In, true>, InGm<In, true>, InGm<Out>, InGm<Out>>(tensors, options)
                    : multiply<InGm<In>, InGm<In>, InGm<Out>, InGm<Out>>(tensors, options);
}

template <LayoutMode kLayout, typename T, bool kTurns = false>
using Batched = MatmulType<TPosition::GM, CubeFormat::ND, T, kTurns, kLayout>;

template <LayoutMode kLayout>
__aicore__ inline void multiply_batch(const Tensors& tensors, const MatmulOptions& options) {
    TPipe pipe;
    const TCubeTiling& cube = options.cube;
    const auto run = [&](auto& object, uint32_t second, uint32_t third) {
        object.SetTensorA(tensor_at<half>(tensors.inputs[0]));
        object.SetTensorB(tensor_at<half>(tensors.inputs[1]), true);
        object.SetBias(tensor_at<float>(tensors.inputs[2]));
        object.IterateBatch(tensor_at<float>(tensors.out), second, third, false);
    };
    using A = Batched<kLayout, half>;
    using B = Batched<kLayout, half, true>;
    using C = Batched<kLayout, float>;
    if (options.flow == Flow::kBatchOnCube) {
        MatmulImpl<A, B, C> object;
        object.Init(&cube, &pipe);
        object.SetBatchNum(cube.ALayoutInfoB, cube.BLayoutInfoB);
        if ASCEND_IS_AIC
            run(object, 0, 0);
        return;
    }
    Matmul<A, B, C> object;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), object, &cube);
    if (GetBlockIdx() == 0) run(object, cube.ALayoutInfoG, cube.BLayoutInfoG);
}

template <typename T>
using InColumns = InGm<T, false, CubeFormat::COLUMN_MAJOR>;

__aicore__ inline void run_matmul(const Tensors& tensors, const MatmulOptions& options) {
    using Half = InGm<half, true>;
    using Bf16 = InGm<bfloat16_t, true>;
    using Int8 = InGm<int8_t>;
    if (options.flow == Flow::kBatch) return multiply_batch<LayoutMode::BSNGD>(tensors, options);
    if (options.flow == Flow::kBatchOnCube) return multiply_batch<LayoutMode::NORMAL>(tensors, options);
    if (options.flow >= Flow::kTilesThroughUb && options.flow <= Flow::kAllThroughUb)
        return multiply<Half, Half, MatmulType<TPosition::VECIN, CubeFormat::ND, float>, InGm<float>>(tensors, options);
    switch (options.operands) {
        case Operands::kHalf:
            return multiply<Half, Half, InGm<float>, InGm<float>>(tensors, options);
        case Operands::kBf16:
            return multiply<Bf16, Bf16, InGm<bfloat16_t>, InGm<float>>(tensors, options);
        case Operands::kFloat:
        case Operands::kHf32:
            return multiply_either_way<float, float>(tensors, options);
        case Operands::kInt8:
            return multiply_either_way<int8_t, int32_t>(tensors, options);
        case Operands::kInt8Scaled:
            return multiply<Int8, Int8, InGm<half>, InGm<int32_t>>(tensors, options);
        case Operands::kInt8Nz:
            return multiply<Int8, InGm<int8_t, false, CubeFormat::NZ>, InGm<int32_t>, InGm<int32_t>>(tensors, options);
        case Operands::kRectifiedNz:
            return multiply<Half, Half, InGm<float, false, CubeFormat::NZ>, InGm<float>, kRectifies>(tensors, options);
        case Operands::kColumns:
            return multiply<InColumns<half>, InColumns<half>, InColumns<float>, InGm<float>>(tensors, options);
        case Operands::kFp8:
            return multiply<InGm<fp8_e4m3fn_t>, InGm<fp8_e4m3fn_t>, InGm<float>, InGm<float>>(tensors, options);
        case Operands::kHalfUnturnable:
            return multiply<InGm<half>, InGm<half>, InGm<float>, InGm<float>>(tensors, options);
    }
}

extern "C" __global__ __aicore__ void high_level(GM_ADDR a, GM_ADDR b, GM_ADDR c, GM_ADDR out, GM_ADDR,
                                                 GM_ADDR tiling) {
    GET_TILING_DATA_WITH_STRUCT(HighLevelTiling, given, tiling);
    const Tensors tensors{{a, b, c}, out};
    if (given.family == Family::kMatmul) return run_matmul(tensors, given.matmul);
    if ASCEND_IS_AIC
        return;
    if (GetBlockIdx() != 0) return;
    if (given.rows.element == 1) call_on_rows<int8_t>(tensors, given);
    if (given.rows.element == 2) call_on_rows<half>(tensors, given);
    if (given.rows.element == 4) call_on_rows<float>(tensors, given);
}
