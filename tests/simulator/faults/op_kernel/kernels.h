// One small kernel for each check. A report must name each line that ends in "// reported".
// VECTOR kernels run on the first vector core, CUBE kernels on the cube core, and ALL kernels on every core.
#pragma once

#include "bench.h"

struct Kernel {
    enum Cores : uint8_t { VECTOR, CUBE, ALL } cores;
    void (*run)(Bench&);
};

inline Kernel kernels[100];
inline int kernel_count = 0;

#define KERNEL(cores, name)                                                             \
    inline void name(Bench& t);                                                         \
    inline const Kernel name##_entry = kernels[kernel_count++] = {Kernel::cores, name}; \
    inline void name([[maybe_unused]] Bench& t)

// Races within a core

KERNEL(VECTOR, load_then_compute) {
    DataCopy(t.a, t.x, kCount);  // reported
    order<HardEvent::MTE2_V>(!t.faulty);
    Abs(t.b, t.a, kCount);  // reported
}

KERNEL(VECTOR, compute_then_store) {
    Duplicate(t.a, 1.0F, kCount);  // reported
    order<HardEvent::V_MTE3>(!t.faulty);
    DataCopy(t.workspace, t.a, kCount);  // reported
}

KERNEL(VECTOR, refill_while_storing) {
    t.load();
    DataCopy(t.workspace, t.a, kCount);  // reported
    order<HardEvent::MTE3_MTE2>(!t.faulty);
    DataCopy(t.a, t.x, kCount);  // reported
}

KERNEL(VECTOR, refill_after_one_of_two_readers) {
    t.load();
    DataCopy(t.workspace, t.a, kCount);  // reported
    Abs(t.b, t.a, kCount);
    order<HardEvent::V_MTE2>();
    order<HardEvent::MTE3_MTE2>(!t.faulty);
    DataCopy(t.a, t.x, kCount);  // reported
}

KERNEL(VECTOR, flag_set_too_early) {
    if (t.faulty) SetFlag<HardEvent::MTE2_V>(0);
    DataCopy(t.a, t.x, kCount);  // reported
    if (!t.faulty) SetFlag<HardEvent::MTE2_V>(0);
    WaitFlag<HardEvent::MTE2_V>(0);
    Abs(t.b, t.a, kCount);  // reported
}

KERNEL(VECTOR, dependent_vector_instructions) {
    Duplicate(t.a, 1.0F, kCount);  // reported
    if (!t.faulty) PipeBarrier<PIPE_V>();
    Abs(t.b, t.a, kCount);  // reported
}

KERNEL(VECTOR, in_place_after_a_read) {
    t.load();
    Abs(t.b, t.a, kCount);  // reported
    if (!t.faulty) PipeBarrier<PIPE_V>();
    Add(t.a, t.a, t.a, kCount);  // reported
}

KERNEL(VECTOR, in_place_after_two_readers) {
    t.load();
    DataCopy(t.workspace, t.a, kCount);
    order<HardEvent::MTE3_V>();
    Abs(t.b, t.a, kCount);  // reported
    if (!t.faulty) PipeBarrier<PIPE_V>();
    Add(t.a, t.a, t.a, kCount);  // reported
}

KERNEL(VECTOR, scalar_reads_vector_result) {
    Duplicate(t.a, 1.0F, kCount);  // reported
    order<HardEvent::V_S>(!t.faulty);
    t.a.GetValue(3);  // reported
}

KERNEL(VECTOR, vector_reads_scalar_result) {
    t.a.SetValue(0, 1.0F);  // reported
    order<HardEvent::S_V>(!t.faulty);
    Abs(t.b, t.a, 1);  // reported
}

KERNEL(VECTOR, overlapping_loads) {
    DataCopy(t.a, t.x, kCount);  // reported
    if (!t.faulty) PipeBarrier<PIPE_MTE2>();
    DataCopy(t.a[8], t.x, 8);  // reported
}

KERNEL(VECTOR, queue_skipped) {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> queue;
    pipe.InitBuffer(queue, 1, kCount * sizeof(float));
    LocalTensor<float> values = queue.AllocTensor<float>();
    DataCopy(values, t.x, kCount);  // reported
    if (!t.faulty) {
        queue.EnQue(values);
        values = queue.DeQue<float>();
    }
    Abs(t.b, values, kCount);  // reported
    queue.FreeTensor(values);
}

KERNEL(CUBE, l1_read_too_early) {
    DataCopy(t.l1, t.x, kCount);  // reported
    order<HardEvent::MTE2_MTE1>(!t.faulty);
    LoadData(t.l0a, t.l1, t.two_fractals);  // reported
}

KERNEL(CUBE, l0_refilled_too_early) {
    t.load_operands();
    PipeBarrier<PIPE_MTE1>();
    Mmad(t.l0c, t.l0a, t.l0b, t.product());  // reported
    order<HardEvent::M_MTE1>(!t.faulty);
    LoadData(t.l0b, t.l1, t.two_fractals);  // reported
}

KERNEL(CUBE, product_read_without_unit_flags) {
    t.load_operands();
    FixpipeParamsV220 params = t.whole_tile;
    params.unitFlag = t.faulty ? 0 : 3;
    Mmad(t.l0c, t.l0a, t.l0b, t.product(params.unitFlag));  // reported
    Fixpipe(t.workspace, t.l0c, params);                    // reported
}

KERNEL(CUBE, small_products_accumulate) {
    t.load_operands();
    Mmad(t.l0c, t.l0a, t.l0b, t.product());  // reported
    if (!t.faulty) PipeBarrier<PIPE_M>();
    Mmad(t.l0c, t.l0a, t.l0b, MmadParams(16, 16, 16, 0, false, false));  // reported
}

// Races between cores

KERNEL(ALL, two_cores_write_one_byte) {
    if ASCEND_IS_AIC
        return;
    t.load();
    const DataCopyExtParams three_floats(1, 12, 0, 0, 0);
    DataCopyPad(t.workspace[GetBlockIdx() * (t.faulty ? 2 : 3)], t.a, three_floats);  // reported
}

KERNEL(ALL, read_before_the_other_core_is_done) {
    if ASCEND_IS_AIC
        return;
    t.load();
    if (t.first()) DataCopy(t.workspace, t.a, kCount);  // reported
    if (!t.faulty) SyncAll();
    if (!t.first()) DataCopy(t.b, t.workspace, kCount);  // reported
}

KERNEL(ALL, flag_from_the_wrong_pipe) {
    if ASCEND_IS_AIC {
        t.load_operands();
        Mmad(t.l0c, t.l0a, t.l0b, t.product());
        order<HardEvent::M_FIX>();
        Fixpipe(t.workspace, t.l0c, t.whole_tile);  // reported
        t.faulty ? CrossCoreSetFlag<2, PIPE_M>(0) : CrossCoreSetFlag<2, PIPE_FIX>(0);
    } else {
        CrossCoreWaitFlag(0);
        DataCopy(t.a, t.workspace, kCount);  // reported
    }
}

KERNEL(ALL, wait_on_the_wrong_pipe) {
    if ASCEND_IS_AIC
        return;
    t.load();
    if (t.first()) DataCopy(t.workspace, t.a, kCount);  // reported
    CrossCoreSetFlag<1, PIPE_MTE3>(0);
    t.faulty ? CrossCoreWaitFlag<1, PIPE_V>(0) : CrossCoreWaitFlag<1, PIPE_MTE2>(0);
    if (!t.first()) DataCopy(t.b, t.workspace, kCount);  // reported
}

KERNEL(ALL, scalar_stores_share_a_line) {
    if ASCEND_IS_AIV
        t.workspace.SetValue(GetBlockIdx() * (t.faulty ? 15 : 16), 1.0F);  // reported
}

KERNEL(ALL, scalar_store_stays_in_the_cache) {
    if ASCEND_IS_AIC
        return;
    if (t.first()) t.workspace.SetValue(0, 1.0F);  // reported
    if (!t.faulty) DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE>(t.workspace);
    SyncAll();
    if (!t.first()) t.workspace.GetValue(0);  // reported
}

// Flags and deadlocks

KERNEL(VECTOR, flag_set_twice) {
    SetFlag<HardEvent::V_MTE2>(0);                 // reported
    SetFlag<HardEvent::V_MTE2>(t.faulty ? 0 : 1);  // reported
    WaitFlag<HardEvent::V_MTE2>(0);
    WaitFlag<HardEvent::V_MTE2>(1);
}

KERNEL(VECTOR, flag_never_consumed) {
    SetFlag<HardEvent::V_MTE2>(2);  // reported
    if (!t.faulty) WaitFlag<HardEvent::V_MTE2>(2);
}

KERNEL(VECTOR, flag_id_too_large) {
    SetFlag<HardEvent::V_MTE2>(t.faulty ? 8 : 7);  // reported
    WaitFlag<HardEvent::V_MTE2>(7);
}

KERNEL(VECTOR, flag_never_set) {
    if (!t.faulty) SetFlag<HardEvent::V_MTE2>(0);
    WaitFlag<HardEvent::V_MTE2>(0);  // reported
}

KERNEL(ALL, cross_core_flag_never_consumed) {
    if ASCEND_IS_AIC
        CrossCoreSetFlag<2, PIPE_FIX>(3);  // reported
    if (ASCEND_IS_AIV && (t.first() || !t.faulty)) CrossCoreWaitFlag(3);
}

KERNEL(ALL, cross_core_id_too_large) {
    if ASCEND_IS_AIC
        CrossCoreSetFlag<2, PIPE_FIX>(t.faulty ? 16 : 15);  // reported
    if ASCEND_IS_AIV
        CrossCoreWaitFlag(15);
}

KERNEL(ALL, cross_core_count_overflows) {
    for (int i = 0; i < (t.faulty ? 16 : 15); ++i) {
        if ASCEND_IS_AIC
            CrossCoreSetFlag<2, PIPE_FIX>(0);  // reported
        if ASCEND_IS_AIV
            CrossCoreWaitFlag(0);
    }
}

KERNEL(ALL, cores_wait_for_each_other) {
    if ASCEND_IS_AIC {
        if (t.faulty) CrossCoreWaitFlag(4);  // reported
        CrossCoreSetFlag<2, PIPE_FIX>(5);
    } else {
        CrossCoreWaitFlag(5);  // reported
        if (t.faulty) CrossCoreSetFlag<2, PIPE_MTE3>(4);
    }
}

KERNEL(CUBE, unit_flag_never_set) {
    t.load_operands();
    FixpipeParamsV220 params = t.whole_tile;
    params.unitFlag = 3;
    Mmad(t.l0c, t.l0a, t.l0b, t.product(t.faulty ? 2 : 3));
    Fixpipe(t.workspace, t.l0c, params);  // reported
}

KERNEL(VECTOR, endless_loop_without_calls) {
    for (volatile bool stuck = t.faulty; stuck;) continue;
}

KERNEL(VECTOR, endless_loop) {
    while (t.faulty) t.x.GetValue(0);  // reported
}

// Memory

KERNEL(VECTOR, past_an_input) {
    DataCopy(t.a, t.x[t.faulty ? 1 : 0], kCount);  // reported
}

KERNEL(VECTOR, past_the_workspace) {
    t.load();
    DataCopy(t.workspace[t.faulty ? 769 : 768], t.a, kCount);  // reported
}

KERNEL(VECTOR, writes_an_input) {
    t.load();
    DataCopy(t.faulty ? t.x : t.workspace, t.a, kCount);  // reported
}

KERNEL(VECTOR, reads_an_absent_input) {
    (t.faulty ? t.absent : t.x).GetValue(0);  // reported
}

KERNEL(VECTOR, past_a_local_tensor) {
    Duplicate(t.a, 1.0F, kCount + (t.faulty ? 1 : 0));  // reported
}

KERNEL(CUBE, past_l0c) {
    const uint32_t address = t.faulty ? 128 << 10 : 127 << 10;
    const LocalTensor<float> tile(TPosition::CO1, address, kCount);  // reported
}

KERNEL(VECTOR, misaligned_in_ub) {
    Duplicate(t.a[t.faulty ? 4 : 8], 1.0F, 8);  // reported
}

KERNEL(CUBE, misaligned_in_l0) {
    const LocalTensor<float> tile(TPosition::A2, t.faulty ? 256 : 512, kCount);
    LoadData(tile, t.l1, t.two_fractals);  // reported
}

KERNEL(VECTOR, scalar_reads_poison) {
    t.load();
    (t.faulty ? t.b : t.a).GetValue(0);  // reported
}

// The kernels from here to the next comment write y themselves.

KERNEL(VECTOR, output_depends_on_poison) {
    t.load();
    Duplicate(t.b, 0.0F, kCount - (t.faulty ? 1 : 0));
    PipeBarrier<PIPE_V>();
    Max(t.a, t.a, t.b, kCount);
    order<HardEvent::V_MTE3>();
    DataCopy(t.y, t.a, kCount);  // reported
}

KERNEL(VECTOR, output_left_unwritten) {
    t.load();
    DataCopyPad(t.y, t.a, DataCopyExtParams(1, (kCount - (t.faulty ? 1 : 0)) * sizeof(float), 0, 0, 0));
}

KERNEL(VECTOR, ends_with_work_in_flight) {
    t.load();
    DataCopy(t.y, t.a, kCount);  // reported
    if (!t.faulty) PipeBarrier<PIPE_ALL>();
}

// Parameters, and what a chip or a kind of core lacks

KERNEL(VECTOR, too_many_blocks) {
    DataCopy(t.a, t.x, DataCopyParams(t.faulty ? 4096 : 4, 1, 0, 0));  // reported
}

KERNEL(VECTOR, count_drops_a_tail) {
    DataCopy(t.a, t.x, t.faulty ? 12 : 16);  // reported
}

KERNEL(VECTOR, mask_too_wide) {
    Duplicate(t.a, 1.0F, t.faulty ? 65 : 64, 1, 1, 8);  // reported
}

KERNEL(VECTOR, operands_partly_overlap) {
    t.load();
    Abs(t.a[t.faulty ? 8 : 64], t.a, 64);  // reported
}

KERNEL(VECTOR, tensor_ends_within_a_block) {
    const LocalTensor<float> few(TPosition::VECCALC, 0, t.faulty ? 12 : 16);  // reported
}

KERNEL(VECTOR, merge_list_too_long) {
    const LocalTensor<float> all(TPosition::VECCALC, 0, 32768);
    const uint16_t lengths[4] = {static_cast<uint16_t>(t.faulty ? 4096 : 4095), 1, 0, 0};
    MrgSort<float>(all[16384], {all, all, all, all}, {lengths, false, 3, 1});  // reported
}

KERNEL(VECTOR, too_many_repeats) {
    const GatherMaskParams same_block(1, t.faulty ? 256 : 255, 0, 0);
    uint64_t kept = 0;
    GatherMask(t.b, t.a, 7, true, 1, same_block, kept);  // reported
}

KERNEL(VECTOR, index_without_a_pipe) {
    if (t.faulty) CreateVecIndex(t.a, 0.0F, 64);  // reported
}

KERNEL(VECTOR, bf16_arithmetic) {
    const LocalTensor<bfloat16_t> values = t.a.ReinterpretCast<bfloat16_t>();
    if (t.faulty) Add(values, values, values, 16);  // reported
}

KERNEL(VECTOR, float_to_int8) {
    if (t.faulty) Cast(t.b.ReinterpretCast<int8_t>(), t.a, RoundMode::CAST_RINT, 64);  // reported
}

KERNEL(VECTOR, round_mode_missing) {
    const RoundMode mode = t.faulty ? RoundMode::CAST_NONE : RoundMode::CAST_RINT;
    Cast(t.b.ReinterpretCast<bfloat16_t>(), t.a, mode, 64);  // reported
}

KERNEL(CUBE, gm_to_l0) {
    if (t.faulty) LoadData(t.l0a, t.x, t.two_fractals);  // reported
}

KERNEL(CUBE, l1_to_gm) {
    if (t.faulty) DataCopy(t.workspace, t.l1, kCount);  // reported
}

KERNEL(CUBE, l0c_to_ub) {
    if (t.faulty) Fixpipe(t.b, t.l0c, t.whole_tile);  // reported
}

KERNEL(ALL, cross_core_mode_4) {
    if (!t.faulty) return;
    if ASCEND_IS_AIC
        CrossCoreSetFlag<4, PIPE_FIX>(0);  // reported
    if (t.first()) CrossCoreWaitFlag<4, PIPE_V>(0);
}

KERNEL(CUBE, vector_work_on_a_cube_core) {
    if (t.faulty) Duplicate(t.a, 1.0F, kCount);  // reported
}

KERNEL(VECTOR, cube_work_on_a_vector_core) {
    if (t.faulty) Mmad(t.l0c, t.l0a, t.l0b, t.product());  // reported
}
