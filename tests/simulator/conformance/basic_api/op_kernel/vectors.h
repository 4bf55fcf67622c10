#pragma once

#include "copies.h"

// Takes every other block of the source, into a destination that holds sevens.
__aicore__ inline void copy_blocks(const Arguments& arguments, bool counts) {
    const auto src = to_ub<int32_t>(arguments.a, 256);
    const LocalTensor<int32_t> dst(TPosition::VECCALC, 1024, 128);
    Duplicate(dst, 7, 128);
    PipeBarrier<PIPE_V>();
    if (counts) {
        SetMaskCount();
        SetVectorMask<int32_t, MaskMode::COUNTER>(20);
        Copy<int32_t, false>(dst, src, MASK_PLACEHOLDER, 2, {1, 2, 8, 16});
        SetMaskNorm();
    } else {
        Copy(dst, src, 20, 2, {1, 2, 8, 16});
    }
    write_out(arguments, dst);
}

// Gives 256 halves as int4, and then those as halves again.
__aicore__ inline void through_nibbles(const Arguments& arguments) {
    const auto src = to_ub<half>(arguments.a, 256);
    const LocalTensor<uint8_t> both(TPosition::VECCALC, 512, 640);
    Cast(both.ReinterpretCast<int4b_t>(), src, RoundMode::CAST_RINT, 256);
    PipeBarrier<PIPE_V>();
    Cast(both[128].ReinterpretCast<half>(), both.ReinterpretCast<int4b_t>(), RoundMode::CAST_NONE, 256);
    write_out(arguments, both);
}

enum class Scratch { kEnough, kOneBlock, kTheOutput };

// The output is two blocks of sevens, with the result at its start.
__aicore__ inline void reduce_all(const Arguments& arguments, ReduceType type, bool by_repeats, Scratch where) {
    const int32_t count = arguments.a_bytes / sizeof(half);
    const auto src = to_ub<half>(arguments.a, count);
    const LocalTensor<half> dst(TPosition::VECCALC, arguments.a_bytes, 32);
    LocalTensor<half> scratch(TPosition::VECCALC, arguments.a_bytes + 64, where == Scratch::kOneBlock ? 16 : 1024);
    if (where == Scratch::kTheOutput) scratch = dst[16];
    Duplicate(dst, half(7), 32);
    PipeBarrier<PIPE_V>();
    if (by_repeats) {
        if (type == ReduceType::SUM) ReduceSum(dst, src, scratch, 128, count / 128, 8);
        if (type == ReduceType::MAX) ReduceMax(dst, src, scratch, 128, count / 128, 8, true);
        if (type == ReduceType::MIN) ReduceMin(dst, src, scratch, 128, count / 128, 8, true);
    } else {
        if (type == ReduceType::SUM) ReduceSum(dst, src, scratch, count);
        if (type == ReduceType::MAX) ReduceMax(dst, src, scratch, count, true);
        if (type == ReduceType::MIN) ReduceMin(dst, src, scratch, count, true);
    }
    write_out(arguments, dst);
}

#if __NPU_ARCH__ == 2201
__aicore__ inline void saturation(const Arguments& arguments, bool saturates) {
    const auto values = to_ub<half>(arguments.a, 16);
    const bool before = GetSaturationFlag<SaturationMode::FLOAT>();
    SetSaturationFlag<SaturationMode::FLOAT>(saturates);
    Add(values, values, values, 16);
    SetSaturationFlag<SaturationMode::FLOAT>(before);
    write_out(arguments, values);
}
#endif
