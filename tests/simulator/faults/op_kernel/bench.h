// What the faulty kernels work with. There is one cube core and two vector cores, and x and y hold 256 floats.
#pragma once

#include "kernel_operator.h"

using namespace AscendC;

constexpr int32_t kCount = 256;

template <HardEvent kEvent>
void order(bool wanted = true) {
    if (!wanted) return;
    SetFlag<kEvent>(0);
    WaitFlag<kEvent>(0);
}

struct Bench {
    bool faulty = false;
    GlobalTensor<float> x, y, absent, workspace;
    LocalTensor<float> a{TPosition::VECCALC, 0, kCount};
    LocalTensor<float> b{TPosition::VECCALC, 4096, kCount};
    LocalTensor<float> l1{TPosition::A1, 0, kCount};
    LocalTensor<float> l0a{TPosition::A2, 0, kCount};
    LocalTensor<float> l0b{TPosition::B2, 0, kCount};
    LocalTensor<float> l0c{TPosition::CO1, 0, kCount};
    const LoadData2DParams two_fractals{0, 2, 1, 0, 0, false, 0};
    const FixpipeParamsV220 whole_tile{16, 16, 16, 16, false};

    static bool first() { return !ASCEND_IS_AIC && GetBlockIdx() == 0; }
    static MmadParams product(uint8_t unit_flag = 0) { return {16, 16, 16, unit_flag, false, true}; }

    void load() const {
        DataCopy(a, x, kCount);
        PipeBarrier<PIPE_ALL>();
    }
    void load_operands() const {
        DataCopy(l1, x, kCount);
        order<HardEvent::MTE2_MTE1>();
        LoadData(l0a, l1, two_fractals);
        LoadData(l0b, l1, two_fractals);
        order<HardEvent::MTE1_M>();
    }
};
