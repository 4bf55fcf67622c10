#pragma once

#include "../../probe/op_kernel/arguments.h"

template <typename T>
__aicore__ inline LocalTensor<T> to_ub(GM_ADDR from, uint32_t count) {
    const LocalTensor<T> tensor(TPosition::VECCALC, 0, count);
    DataCopy(tensor, global<T>(from), count);
    PipeBarrier<PIPE_ALL>();
    return tensor;
}

enum class Combine { kAdd, kMax, kMin, kNone };

// Core 0 writes its row. Then the other cores all combine theirs with it, at once.
template <typename T>
__aicore__ inline void atomic(const Arguments& arguments, Combine how) {
    const auto row = to_ub<T>(arguments.a + GetBlockIdx() * arguments.out_bytes, arguments.out_bytes / sizeof(T));
    if (GetBlockIdx() == 0) write_out(arguments, row);
    SyncAll();
    if (how == Combine::kAdd) SetAtomicAdd<T>();
    if (how == Combine::kMax) SetAtomicMax<T>();
    if (how == Combine::kMin) SetAtomicMin<T>();
    if (GetBlockIdx() != 0) write_out(arguments, row);
    SetAtomicNone();
}

enum class Pad { kByArgument, kByRegister, kWithoutValue, kWithoutMargins, kCompact };

// Three rows of five.
__aicore__ inline void padded(const Arguments& arguments, Pad how) {
    const LocalTensor<int16_t> rows(TPosition::VECCALC, 0, 48);
    const DataCopyExtParams shape(3, 10, 0, 0, 0);
    const auto from = global<int16_t>(arguments.a);
    if (how == Pad::kByRegister) SetPadValue<int16_t>(-9);
    if (how == Pad::kCompact) {
        DataCopyPad<int16_t, PaddingMode::Compact>(rows, from, shape, {true, 0, 0, -7});
    } else if (how == Pad::kWithoutMargins) {
        DataCopyPad(rows, from, shape, {false, 0, 0, 0});
    } else {
        DataCopyPad(rows, from, shape, {how == Pad::kByArgument, 2, 1, -7});
    }
    write_out(arguments, rows);
}

#if __NPU_ARCH__ == 3510
// One copy turns [2, 3] blocks into [3, 2].
__aicore__ inline void loops(const Arguments& arguments) {
    const LocalTensor<int32_t> blocks(TPosition::VECCALC, 0, 48);
    SetLoopModePara({3, 2, 32, 64, 96, 32}, DataCopyMVType::OUT_TO_UB);
    DataCopyPad(blocks, global<int32_t>(arguments.a), DataCopyExtParams(1, 32, 0, 0, 0), {});
    ResetLoopModePara(DataCopyMVType::OUT_TO_UB);
    write_out(arguments, blocks);
}
#endif

// Cores 0 and 1 fill the first two rows of the output. Cores 2 and 3 each copy both.
__aicore__ inline void groups(const Arguments& arguments, bool waits) {
    GroupBarrier<PipeMode::MTE3_MODE> barrier(arguments.b, 2, 2);
    const int64_t core = GetBlockIdx();
    if (core < 2) {
        DataCopy(global<int32_t>(arguments.out)[core * 8], to_ub<int32_t>(arguments.a + core * 32, 8), 8);
        return barrier.Arrive(core);
    }
    if (waits) barrier.Wait(core - 2);
    DataCopy(global<int32_t>(arguments.out)[(core - 1) * 16], to_ub<int32_t>(arguments.out, 16), 16);
}

__aicore__ inline void dump(const Arguments& arguments) {
    const int64_t start = GetSystemCycle();
    const auto values = to_ub<half>(arguments.a, 16);
    const uint32_t shape[] = {2, 2};
    DumpTensor(values[14], 5, 4, ShapeInfo(2, shape));
    DumpAccChkPoint(global<half>(arguments.a), 6, 1, 3);
    ascendc_assert(GetSystemCycle() > start);
    write_out(arguments, values);
}
