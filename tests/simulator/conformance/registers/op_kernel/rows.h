// Rows of UB, each the size of a register. A kernel reads the input's, and fills the output's one after another.
#pragma once

#include "../../probe/op_kernel/arguments.h"

using namespace AscendC::Reg;

constexpr uint32_t kRowBytes = 256;
constexpr uint8_t kUntouched = 0xEE;

template <typename T>
__simd_callee__ inline MaskReg first(uint32_t count) {
    return UpdateMask<T>(count);
}

struct Rows {
    template <typename T>
    __simd_callee__ __ubuf__ T* in(uint32_t row = 0) const {
        return reinterpret_cast<__ubuf__ T*>(input + row * kRowBytes);
    }
    template <typename T>
    __simd_callee__ __ubuf__ T* next(uint32_t rows = 1) {
        output += rows * kRowBytes;
        return reinterpret_cast<__ubuf__ T*>(output - rows * kRowBytes);
    }

    template <typename T>
    __simd_callee__ RegTensor<T> get(uint32_t row) const {
        RegTensor<T> held;
        LoadAlign(held, in<T>(row));
        return held;
    }
    template <typename T>
    __simd_callee__ void put(RegTensor<T>& held) {
        MaskReg all = CreateMask<T>();
        StoreAlign(next<T>(), held, all);
    }
    // As a byte for each bit.
    __simd_callee__ void put(MaskReg mask) {
        RegTensor<uint8_t> ones;
        Reg::Duplicate(ones, 1, mask);
        put(ones);
    }

    __ubuf__ uint8_t* input;
    __ubuf__ uint8_t* output;
};
