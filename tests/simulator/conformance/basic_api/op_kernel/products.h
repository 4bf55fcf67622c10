#pragma once

#include "../../probe/op_kernel/cube_probes.h"

// An operand of `lines` rows of A, or columns of B, with `bytes` bytes along k. A has 16 rows, so Zz and Nz agree.
template <typename T>
__aicore__ inline LocalTensor<T> operand(TPosition position, GM_ADDR from, uint16_t lines, uint16_t bytes) {
    const auto tile = to_l1<int8_t>(from, position == TPosition::A2 ? 0 : 8192, lines, bytes);
    const LocalTensor<int8_t> in_l0(position, 0, tile.GetSize());
    order<HardEvent::MTE2_MTE1>();
    LoadData(in_l0, tile, LoadData2DParams(0, tile.GetSize() / 512, 1, 0, 0, false, 0));
    return in_l0.ReinterpretCast<T>();
}

// [16, k] x [32, k] transposed, where k elements take 64 bytes.
template <typename Sum, typename T>
__aicore__ inline LocalTensor<Sum> product(const Arguments& arguments, uint16_t k) {
    const auto a = operand<T>(TPosition::A2, arguments.a, 16, 64);
    const auto b = operand<T>(TPosition::B2, arguments.b, 32, 64);
    const LocalTensor<Sum> c(TPosition::CO1, 0, 16 * 32);
    order<HardEvent::MTE1_M>();
    Mmad(c, a, b, MmadParams(16, 32, k, 0, false, true));
    order<HardEvent::M_FIX>();
    return c;
}

template <typename Sum>
__aicore__ inline void product_out(const Arguments& arguments, const LocalTensor<Sum>& c, uint16_t n = 32) {
    order<HardEvent::M_FIX>();
    Fixpipe(global<Sum>(arguments.out), c, FixpipeParamsV220(n, 16, 16, n, false));
}

enum class Quantise { kIntToHalf, kIntToByte, kFloatToByte, kIntToBf16 };
enum class ScalesBy { kScalar, kTensor, kScalarRegister, kTableRegister };

template <typename T, typename Sum>
__aicore__ inline void scaled_out(const Arguments& arguments, const LocalTensor<Sum>& c, QuantMode_t one,
                                  QuantMode_t each, ScalesBy by, bool relu) {
    const auto out = global<T>(arguments.out);
    const uint64_t scale = global<uint64_t>(arguments.bias).GetValue(0);
    const LocalTensor<uint64_t> scales(TPosition::A1, 16384, 32);
    DataCopy(scales, global<uint64_t>(arguments.bias), 32);
    order<HardEvent::MTE2_FIX>();
    if (by == ScalesBy::kScalar) return Fixpipe(out, c, FixpipeParamsV220(32, 16, 16, 32, relu, one, scale));
    if (by == ScalesBy::kTensor) return Fixpipe(out, c, scales, FixpipeParamsV220(32, 16, 16, 32, relu, each));
    if (by == ScalesBy::kScalarRegister) {
        SetFixpipePreQuantFlag(scale);
    } else {
        const LocalTensor<uint64_t> table(TPosition::C2PIPE2GM, 128, 32);
        DataCopy(table, scales, DataCopyParams(1, 2, 0, 0));
        SetFixPipeConfig(table);
        PipeBarrier<PIPE_FIX>();
    }
    SetFixpipeNz2ndFlag(1, 0, 0);
    DataCopy(out, c,
             DataCopyCO12DstParams(32, 16, 32, 16, by == ScalesBy::kScalarRegister ? one : each, relu, false, true));
}

__aicore__ inline void quantised(const Arguments& arguments, Quantise mode, ScalesBy by, bool relu) {
    if (mode == Quantise::kFloatToByte) {
        return scaled_out<int8_t>(arguments, product<float, half>(arguments, 32), QF322B8_PRE, VQF322B8_PRE, by, relu);
    }
    const auto c = product<int32_t, int8_t>(arguments, 64);
    if (mode == Quantise::kIntToHalf) scaled_out<half>(arguments, c, DEQF16, VDEQF16, by, relu);
    if (mode == Quantise::kIntToByte) scaled_out<int8_t>(arguments, c, REQ8, VREQ8, by, relu);
    if (mode == Quantise::kIntToBf16) scaled_out<bfloat16_t>(arguments, c, QS322BF16_PRE, VQS322BF16_PRE, by, relu);
}

// The product's two strips go out as two matrices, and then once more onto themselves.
__aicore__ inline void batched(const Arguments& arguments) {
    const auto c = product<int32_t, int8_t>(arguments, 64);
    const FixpipeParamsV220 strips(16, 16, 16, 16, false, NoQuant, 0, 2, kIs950 ? 16 : 1, 256);
    Fixpipe(global<int32_t>(arguments.out), c, strips);
    PipeBarrier<PIPE_FIX>();
    SetAtomicAdd<int32_t>();
    Fixpipe(global<int32_t>(arguments.out), c, strips);
    SetAtomicNone();
}

__aicore__ inline void nibble_product(const Arguments& arguments) {
    product_out(arguments, product<int32_t, int4b_t>(arguments, 128));
}

#if __NPU_ARCH__ == 3510
// [16, 128] x [32, 128] transposed. `bias` holds the blocks of A's scales, and then those of B's.
template <typename A, typename B, uint16_t kBytes>
__aicore__ inline void scaled_product(const Arguments& arguments, uint8_t b_scale_rows) {
    const auto a1 = to_l1<int8_t>(arguments.a, 0, 16, kBytes).ReinterpretCast<A>();
    const auto b1 = to_l1<int8_t>(arguments.b, 8192, 32, kBytes).ReinterpretCast<B>();
    const LocalTensor<fp8_e8m0_t> scales(TPosition::A1, 16384, 192);
    DataCopy(scales, global<fp8_e8m0_t>(arguments.bias), 192);
    order<HardEvent::MTE2_MTE1>();
    const LocalTensor<A> a(TPosition::A2, 1024, 16 * 128);
    const LocalTensor<B> b(TPosition::B2, 2048, 32 * 128);
    LoadData(a, a1, scales, {0, 0, 1, kBytes / 32, 1, 1, false, 0}, {0, 0, 1, 2, 2, 2});
    LoadData(b, b1, scales, {0, 0, 2, kBytes / 32, 2, 2, false, 0}, {1, 0, b_scale_rows, 2, 2, 2});
    order<HardEvent::MTE1_M>();
    const LocalTensor<float> c(TPosition::CO1, 0, 16 * 32);
    MmadMx(c, a, b, MmadParams(16, 32, 128, 0, false, true));
    product_out(arguments, c);
}

// [16, 16] x [16, 24], where B's tensor ends in the middle of a square.
__aicore__ inline void strided_load(const Arguments& arguments) {
    const auto a = operand<float>(TPosition::A2, arguments.a, 16, 64);
    const auto b1 = to_l1<float>(arguments.b, 8192, 16, 24);
    order<HardEvent::MTE2_MTE1>();
    const LocalTensor<float> b(TPosition::B2, 0, 16 * 32);
    SetLoadDataRepeatWithStride({0, 1, 0, 2});
    LoadDataWithStride(b, b1, LoadData3DParamsV2<float>{{}, 1, 16, 24, 24, 16});
    order<HardEvent::MTE1_M>();
    const LocalTensor<float> c(TPosition::CO1, 0, 16 * 32);
    Mmad(c, a, b, MmadParams(16, 24, 16, 0, false, true));
    product_out(arguments, c, 24);
}
#else
// [16, 128] x [32, 128] transposed. `b` holds two of every four elements, and `bias` their indices as Zn.
__aicore__ inline void sparse_product(const Arguments& arguments) {
    const auto a = operand<int8_t>(TPosition::A2, arguments.a, 16, 128);
    const auto b1 = to_l1<int8_t>(arguments.b, 8192, 32, 64);
    const auto indices = to_l1<uint8_t>(arguments.bias, 16384, 16, 32);
    order<HardEvent::MTE2_MTE1>();
    const LocalTensor<int8_t> b(TPosition::B2, 1024, 32 * 64);
    LoadDataWithSparse(b, b1, indices, {0, 4, 0, 0, 0, false, 0});
    order<HardEvent::MTE1_M>();
    const LocalTensor<int32_t> c(TPosition::CO1, 0, 16 * 32);
    MmadWithSparse(c, a, b, MmadParams(16, 32, 128, 0, false, true));
    product_out(arguments, c);
}
#endif
