#pragma once

#include "arguments.h"

constexpr bool kIs950 = __NPU_ARCH__ == 3510;

template <typename T>
__aicore__ inline LocalTensor<T> to_l1(GM_ADDR from, uint32_t address, uint16_t rows, uint16_t columns) {
    const LocalTensor<T> tile(TPosition::A1, address, rows * columns);
    DataCopy(tile, global<T>(from), Nd2NzParams(1, rows, columns, 0, columns, rows, 1, 0));
    return tile;
}

// `high` and `wide` count fractals.
template <typename T>
__aicore__ inline LocalTensor<T> to_l0a(const LocalTensor<T>& tile, uint16_t high, uint16_t wide) {
    constexpr uint32_t kFractal = 512 / sizeof(T);
    const LocalTensor<T> a(TPosition::A2, 0, tile.GetSize());
    if (kIs950) {
        LoadData(a, tile, LoadData2DParamsV2(0, 0, high, wide, high, high, false, 0));
        return a;
    }
    for (uint16_t row = 0; row < high; ++row) {
        LoadData(a[row * wide * kFractal], tile, LoadData2DParams(row, wide, high, 0, 0, false, 0));
    }
    return a;
}

enum class Turn { kBySquares, kByFractals, kByGrid };
enum class Bias { kNone, kArgument, kImplied, kArgumentButZeroed };

// [32, 64] x [64, 96], with B row-major, so that it is transposed on its way to L0B. Only unit flags order the copy
// out.
__aicore__ inline void int8_product(const Arguments& arguments, Turn turn, Bias bias_form) {
    const auto a1 = to_l1<int8_t>(arguments.a, 0, 32, 64);
    const auto b1 = to_l1<int8_t>(arguments.b, 2048, 64, 96);
    const LocalTensor<int32_t> bias1(TPosition::C1, 8192, 96);
    DataCopy(bias1, global<int32_t>(arguments.bias), 96);
    order<HardEvent::MTE2_MTE1>();

    const auto a = to_l0a(a1, 2, 2);
    const LocalTensor<int8_t> b(TPosition::B2, 0, 64 * 96);
    for (uint16_t k = 0; k < 2; ++k) {
        if (turn == Turn::kBySquares)
            LoadDataWithTranspose(b[k * 32 * 96], b1, LoadData2dTransposeParams(k, 3, 2, 1, 0));
#if __NPU_ARCH__ == 3510
        if (turn == Turn::kByFractals)
            LoadDataWithTranspose(b[k * 32 * 96], b1, LoadData2dTransposeParamsV2(2 * k, 3, 4, 1, 0, 0));
#endif
    }
    if (turn == Turn::kByGrid) LoadData(b, b1, LoadData2DParamsV2(0, 0, 4, 3, 4, 6, true, 0));
    const LocalTensor<int32_t> bias(TPosition::C2, 0, 96);
    DataCopy(bias, bias1, DataCopyParams(1, kIs950 ? 12 : 6, 0, 0));
    order<HardEvent::MTE1_M>();

    const LocalTensor<int32_t> c(TPosition::CO1, 0, 32 * 96);
    const bool zeroed = bias_form == Bias::kNone || bias_form == Bias::kArgumentButZeroed;
    MmadParams product(32, 96, 64, 3, bias_form == Bias::kImplied, zeroed);
    product.kDirectionAlign = true;  // It acts only on fp32, and only on the 910B.
    if (bias_form == Bias::kNone || bias_form == Bias::kImplied) {
        Mmad(c, a, b, product);
    } else {
        Mmad(c, a, b, bias, product);
    }
    FixpipeParamsV220 copy(96, 32, 32, 96, false);
    copy.unitFlag = 3;
    Fixpipe(global<int32_t>(arguments.out), c, copy);
}

// [16, 16] x [16, 24]. B is three fractals wide, so its second square is only half there.
__aicore__ inline void float_product(const Arguments& arguments) {
    const auto a1 = to_l1<float>(arguments.a, 0, 16, 16);
    const auto b1 = to_l1<float>(arguments.b, 1024, 16, 24);
    order<HardEvent::MTE2_MTE1>();
    const auto a = to_l0a(a1, 1, 2);
    const LocalTensor<float> b(TPosition::B2, 0, 16 * 32);
    LoadData3DParamsV2<float> load;
    load.l1H = 1;
    load.l1W = load.mExtension = 16;
    load.channelSize = load.kExtension = 24;
    LoadData(b, b1, load);
    order<HardEvent::MTE1_M>();
    const LocalTensor<float> c(TPosition::CO1, 0, 16 * 32);
    Mmad(c, a, b, MmadParams(16, 24, 16, 0, false, true));
    order<HardEvent::M_FIX>();
    Fixpipe(global<float>(arguments.out), c, FixpipeParamsV220(24, 16, 16, 24, false));
}

#if __NPU_ARCH__ == 3510
inline constexpr FixpipeConfig kRowsToUb = {CO2Layout::ROW_MAJOR, true};

// [32, 16] x [16, 16] transposed. Each vector core hands 16 rows of A to L1, and gets its 16 rows of the product in UB.
__aicore__ inline void through_ub(const Arguments& arguments, int32_t cores_awaited) {
    constexpr uint16_t kLoaded = 0;
    constexpr uint16_t kMultiplied = 1;
    constexpr uint16_t kSecondCore = 16;
    const LocalTensor<half> a1(TPosition::A1, 0, 512);
    const LocalTensor<float> product(TPosition::VECCALC, 512, 256);
    if ASCEND_IS_AIV {
        const uint32_t first = GetSubBlockIdx() * 256;
        const LocalTensor<half> rows(TPosition::VECCALC, 0, 256);
        DataCopy(rows, global<half>(arguments.a)[first], 256);
        order<HardEvent::MTE2_MTE3>();
        DataCopy(a1[first], rows, 256);
        CrossCoreSetFlag<4, PIPE_MTE3>(kLoaded);
        CrossCoreWaitFlag<4, PIPE_MTE3>(kMultiplied);
        DataCopy(global<float>(arguments.out)[first], product, 256);
        return;
    }
    const auto b1 = to_l1<half>(arguments.b, 1024, 16, 16);
    order<HardEvent::MTE2_MTE1>();
    for (int32_t core = 0; core < cores_awaited; ++core) CrossCoreWaitFlag<4, PIPE_MTE1>(kLoaded + core * kSecondCore);
    const auto a = to_l0a(a1, 2, 1);
    const LocalTensor<half> b(TPosition::B2, 0, 256);
    LoadData(b, b1, LoadData2DParamsV2(0, 0, 1, 1, 1, 1, false, 0));
    order<HardEvent::MTE1_M>();
    const LocalTensor<float> c(TPosition::CO1, 0, 512);
    Mmad(c, a, b, MmadParams(32, 16, 16, 0, false, true));
    order<HardEvent::M_FIX>();
    FixpipeParamsArch3510<> copy(16, 32, 32, 16);
    copy.dualDstCtl = 1;
    Fixpipe<float, float, kRowsToUb>(product, c, copy);
    CrossCoreSetFlag<4, PIPE_FIX>(kMultiplied);
    CrossCoreSetFlag<4, PIPE_FIX>(kMultiplied + kSecondCore);
}
#endif
