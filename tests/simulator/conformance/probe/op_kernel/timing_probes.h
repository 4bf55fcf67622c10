#pragma once

#include "arguments.h"

// Each Add takes 64 repeats. The first source lies at address 0.
__aicore__ inline void repeated_add(const Arguments& arguments, int32_t times, uint32_t second_address) {
    constexpr int32_t kCount = 4096;
    const LocalTensor<float> first(TPosition::VECCALC, 0, kCount);
    const LocalTensor<float> second(TPosition::VECCALC, second_address, kCount);
    const LocalTensor<float> sum(TPosition::VECCALC, 128 << 10, kCount);
    Duplicate(first, 1.0F, kCount);
    Duplicate(second, 2.0F, kCount);
    for (int32_t i = 0; i < times; ++i) {
        PipeBarrier<PIPE_V>();
        Add(sum, first, second, kCount);
    }
    write_out(arguments, sum);
}

// All vector cores read `a` between them, and copy as much of it as `out` holds.
__aicore__ inline void stream(const Arguments& arguments) {
    constexpr uint32_t kTile = 32 << 10;
    const LocalTensor<uint8_t> tile(TPosition::VECCALC, 0, kTile);
    for (uint32_t at = GetBlockIdx() * kTile; at < arguments.a_bytes; at += GetBlockNum() * 2 * kTile) {
        DataCopy(tile, global<uint8_t>(arguments.a)[at], kTile);
        order<HardEvent::MTE2_MTE3>();
        if (at < arguments.out_bytes) DataCopy(global<uint8_t>(arguments.out)[at], tile, kTile);
        order<HardEvent::MTE3_MTE2>();
    }
}

// 128 rows of 256 bytes, `pitch` bytes apart.
__aicore__ inline void rows_to_l1(const Arguments& arguments, uint16_t pitch) {
    const LocalTensor<int8_t> tile(TPosition::A1, 0, 128 * 256);
    DataCopy(tile, global<int8_t>(arguments.a), Nd2NzParams(1, 128, 256, 0, pitch, 128, 1, 0));
}

__aicore__ inline void plain_loop(int32_t turns) {
    for (volatile int32_t turn = 0; turn < turns;) turn = turn + 1;
}
