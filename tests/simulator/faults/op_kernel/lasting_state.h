// Faults in what outlives an instruction: registers, modes and the scalar unit's data cache.
#pragma once

#include "kernels.h"

// Registers

KERNEL(VECTOR, mask_never_set) {
    if (!t.faulty) ResetMask();
    Duplicate<float, false>(t.a, 1.0F, MASK_PLACEHOLDER, 1, 1, 8);  // reported
}

KERNEL(VECTOR, deq_scale_never_set) {
    t.load();
    if (!t.faulty) SetDeqScale(half(1));
    Cast(t.b.ReinterpretCast<half>(), t.a.ReinterpretCast<int32_t>(), RoundMode::CAST_NONE, 64);  // reported
}

KERNEL(VECTOR, padding_value_never_set) {
    if (!t.faulty) SetPadValue(0.0F);
    DataCopyPad(t.a, t.x, DataCopyExtParams(1, 12, 0, 0, 0), DataCopyPadExtParams<float>(false, 0, 5, 0));
    PipeBarrier<PIPE_ALL>();
    t.a.GetValue(7);  // reported
}

KERNEL(VECTOR, ends_in_counter_mode) {
    SetMaskCount();  // reported
    if (!t.faulty) SetMaskNorm();
}

KERNEL(CUBE, ends_in_atomic_mode) {
    SetAtomicAdd<float>();  // reported
    if (!t.faulty) SetAtomicNone();
}

KERNEL(CUBE, ends_in_hf32_mode) {
    SetHF32Mode(true);  // reported
    if (!t.faulty) SetHF32Mode(false);
}

// The data cache

inline void drop_line(const GlobalTensor<float>& line) {
    DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE>(line);
}

inline void fill_workspace(const Bench& t) {
    t.load();
    DataCopy(t.workspace, t.a, kCount);
    PipeBarrier<PIPE_ALL>();
}

KERNEL(VECTOR, cached_line_changed_by_own_copy) {
    fill_workspace(t);
    t.workspace.GetValue(0);           // reported
    DataCopy(t.workspace[8], t.a, 8);  // reported
    PipeBarrier<PIPE_ALL>();
    if (!t.faulty) drop_line(t.workspace);
    t.workspace.GetValue(9);  // reported
}

KERNEL(VECTOR, another_line_is_invalidated) {
    fill_workspace(t);
    t.workspace.GetValue(0);  // reported
    fill_workspace(t);
    drop_line(t.workspace[t.faulty ? 16 : 15]);
    t.workspace.GetValue(0);  // reported
}

KERNEL(ALL, cached_line_changed_by_another_core) {
    if ASCEND_IS_AIC
        return;
    if (t.first()) fill_workspace(t);
    SyncAll();
    if (!t.first()) t.workspace.GetValue(0);  // reported
    SyncAll();
    if (t.first()) t.workspace.SetValue(0, 1.0F);
    if (t.first() || !t.faulty) drop_line(t.workspace);
    SyncAll();
    if (!t.first()) t.workspace.GetValue(0);  // reported
}

KERNEL(ALL, cached_line_changed_by_fixpipe) {
    if ASCEND_IS_AIC {
        t.load_operands();
        Mmad(t.l0c, t.l0a, t.l0b, t.product());
        order<HardEvent::M_FIX>();
        CrossCoreWaitFlag<2, PIPE_FIX>(0);
        Fixpipe(t.workspace, t.l0c, t.whole_tile);  // reported
        return CrossCoreSetFlag<2, PIPE_FIX>(1);
    }
    if (t.first()) fill_workspace(t);
    if (t.first()) t.workspace.GetValue(0);  // reported
    CrossCoreSetFlag<2, PIPE_MTE3>(0);
    CrossCoreWaitFlag<2, PIPE_S>(1);
    if (!t.faulty) DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(t.workspace);
    if (t.first()) t.workspace.GetValue(0);  // reported
}

KERNEL(VECTOR, store_into_a_stale_line) {
    fill_workspace(t);
    t.workspace.GetValue(0);           // reported
    DataCopy(t.workspace[8], t.a, 8);  // reported
    PipeBarrier<PIPE_ALL>();
    if (!t.faulty) drop_line(t.workspace);
    t.workspace.SetValue(0, 1.0F);  // reported
}

KERNEL(VECTOR, another_line_is_written_back) {
    t.workspace.SetValue(16, 1.0F);  // reported
    drop_line(t.workspace[t.faulty ? 0 : 16]);
    PipeBarrier<PIPE_ALL>();
    DataCopy(t.a, t.workspace[16], 8);  // reported
}

// Unit flags

// The flag orders Fixpipe after all that Mmad waited for, and after nothing else.
KERNEL(CUBE, product_overwrites_its_operand) {
    DataCopy(t.l1, t.workspace, kCount);
    order<HardEvent::MTE2_MTE1>();
    LoadData(t.l0a, t.l1, t.two_fractals);
    LoadData(t.l0b, t.l1, t.two_fractals);
    order<HardEvent::MTE1_M>();
    FixpipeParamsV220 params = t.whole_tile;
    params.unitFlag = 3;
    Mmad(t.l0c, t.l0a, t.l0b, t.product(params.unitFlag));
    if (t.faulty) DataCopy(LocalTensor<float>(TPosition::A1, 4096, 8), t.workspace, 8);  // reported
    Fixpipe(t.workspace, t.l0c, params);                                                 // reported
}
