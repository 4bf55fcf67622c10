#pragma once

#include "arguments.h"
#include "lib/matmul_intf.h"

// The halves lie in the upper half of the floats that they become.
__aicore__ inline void widen_in_place(const Arguments& arguments, bool by_repeats) {
    const int32_t count = arguments.a_bytes / sizeof(half);
    const LocalTensor<float> wide(TPosition::VECCALC, 0, count);
    const LocalTensor<half> narrow = wide.ReinterpretCast<half>()[count];
    DataCopy(narrow, global<half>(arguments.a), count);
    order<HardEvent::MTE2_V>();
    if (by_repeats) {
        Cast(wide, narrow, RoundMode::CAST_NONE, count, 1, {1, 1, 8, 4});
    } else {
        Cast(wide, narrow, RoundMode::CAST_NONE, count);
    }
    write_out(arguments, wide);
}

// Eight repeats, into a destination that holds sevens.
template <typename T>
__aicore__ inline void reduce(const Arguments& arguments, int32_t call, int32_t mask, ReduceOrder form) {
    constexpr int32_t kRepeats = 8;
    const LocalTensor<T> src(TPosition::VECCALC, 0, 2048 / sizeof(T));
    const LocalTensor<T> dst(TPosition::VECCALC, 2048, 64);
    DataCopy(src, global<T>(arguments.a), arguments.a_bytes / sizeof(T));
    Duplicate(dst, T(7), 64);
    PipeBarrier<PIPE_ALL>();
    if (call == 0) WholeReduceSum(dst, src, mask, kRepeats, 1, 1, 8);
    if (call == 1) WholeReduceMax(dst, src, mask, kRepeats, 1, 1, 8, form);
    if (call == 2) WholeReduceMin(dst, src, mask, kRepeats, 1, 1, 8, form);
    if (call == 3) BlockReduceSum(dst, src, kRepeats, mask, 1, 1, 8);
    if (call == 4) BlockReduceMax(dst, src, kRepeats, mask, 1, 1, 8);
    if (call == 5) BlockReduceMin(dst, src, kRepeats, mask, 1, 1, 8);
    if (call == 6) ReduceRepeat<ReduceType::SUM>(dst, src, mask, kRepeats, 1, 1, 8);
    if (call == 7) ReduceDataBlock<ReduceType::MAX>(dst, src, mask, kRepeats, 1, 1, 8);
    if (call == 8) ReduceDataBlock<ReduceType::MAX>(dst[1], src, mask, kRepeats, 1, 1, 8);
    if (call == 9) ReduceDataBlock<ReduceType::MAX>(dst, src, mask, kRepeats, 2, 1, 8);
    if (call == 10) ReduceRepeat<ReduceType::SUM>(src[256 / sizeof(T)], src, mask, kRepeats, 1, 1, 8);
    write_out(arguments, dst);
}

__aicore__ inline void use_helpers(const Arguments& arguments, uint32_t value) {
    ascendc_assert(value != 0, "no value");
    TPipe pipe;
    const LocalTensor<uint32_t> results(TPosition::VECCALC, 0, 8);
    Duplicate(results, 0U, 8);
    order<HardEvent::V_S>();
    results.SetValue(0, ::GetTPipePtr() == &pipe);
    results.SetValue(1, matmul::CeilAlign(value, 16U));
    results.SetValue(2, matmul::CeilDiv(value, BLOCK_CUBE));
    results.SetValue(3, sizeof(Conditional<true, float16_t, float>::type));
    write_out(arguments, results);
}

enum class EarlierCall : int32_t { kNone, kWithCount, kWithMask, kWithBits, kWithCountInCounterMode };

// Sets 8 lanes, makes a call, and writes ones under whatever mask is then left.
__aicore__ inline void inherit_mask(const Arguments& arguments, EarlierCall call) {
    const LocalTensor<float> ones(TPosition::VECCALC, 0, 64);
    const LocalTensor<float> other(TPosition::VECCALC, 256, 64);
    Duplicate(ones, 0.0F, 64);
    PipeBarrier<PIPE_V>();
    if (call == EarlierCall::kWithCountInCounterMode) SetMaskCount();
    SetVectorMask<float>(0, 0xFF);
    uint64_t bits[2] = {0xF0F0F, 0};
    if (call == EarlierCall::kWithCount || call == EarlierCall::kWithCountInCounterMode) Duplicate(other, 0.0F, 24);
    if (call == EarlierCall::kWithMask) Duplicate(other, 0.0F, uint64_t{16}, 1, 1, 8);
    if (call == EarlierCall::kWithBits) Duplicate(other, 0.0F, bits, 1, 1, 8);
    Duplicate<float, false>(ones, 1.0F, MASK_PLACEHOLDER, 1, 1, 8);
    write_out(arguments, ones);
}
