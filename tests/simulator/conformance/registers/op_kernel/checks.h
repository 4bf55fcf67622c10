// Faulty uses of registers, and loops to time.
#pragma once

#include "rows.h"

// These enums are in the order of the lists in test_register_checks.py.
enum class Step : uint8_t { kLoad, kStore, kLoadAndAdd };
enum class Between : uint8_t { kNothing, kStoreLoad, kLoadStore, kStoreStore, kAll, kOneRegister, kEndOfFunction };
enum class Fault : uint8_t {
    kMisaligned,
    kPastUb,
    kUnsetRegister,
    kPastTensor,
    kUnsetIndex,
    kSameIndex,
    kOddBase,
    kNoPre,
    kTwoSqueezes,
    kWrongType,
    kWrongMerge
};
enum class Work : uint8_t {
    kLoad,
    kCopy,
    kGather,
    kAddFloats,
    kAddIntegers,
    kExp,
    kNarrow,
    kToFp8,
    kReduce,
    kSqueeze,
    kHistogram
};

// `held` starts as zeros, so that it depends on no load.
__simd_callee__ inline void access(Step step, __ubuf__ float* row, RegTensor<float>& held, RegTensor<float>& other) {
    MaskReg all = CreateMask<float>();
    if (step == Step::kStore) return StoreAlign(row, held, all);
    LoadAlign(held, row);
    if (step == Step::kLoadAndAdd) Reg::Adds(other, held, 1, all);
}

__simd_vf__ inline void two_accesses(__ubuf__ float* row, const Step* steps, uint16_t count, Between between) {
    RegTensor<float> held[2];
    for (auto& each : held) Reg::Duplicate(each, 0);
    access(steps[0], row, held[0], held[1]);
    if (between == Between::kStoreLoad) LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>();
    if (between == Between::kLoadStore) LocalMemBar<MemType::VEC_LOAD, MemType::VEC_STORE>();
    if (between == Between::kStoreStore) LocalMemBar<MemType::VEC_STORE, MemType::VEC_STORE>();
    if (between == Between::kAll) LocalMemBar<MemType::VEC_ALL, MemType::VEC_ALL>();
    if (count == 2) access(steps[1], row, held[between == Between::kOneRegister ? 0 : 1], held[0]);
}

__aicore__ inline void hazard(Rows rows, Step earlier, Step later, Between between) {
    const Step steps[] = {earlier, later};
    const bool is_split = between == Between::kEndOfFunction;
    auto* row = rows.next<float>();
    asc_vf_call<two_accesses>(row, steps, is_split ? 1 : 2, between);
    if (is_split) asc_vf_call<two_accesses>(row, steps + 1, 1, between);
}

// The input is one row.
__simd_vf__ inline void faulty(Rows rows, Fault fault) {
    auto held = rows.get<uint32_t>(0);
    RegTensor<uint32_t> unset;
    RegTensor<float> real;
    UnalignRegForLoad head;
    MaskReg all = CreateMask<uint32_t>();
    if (fault == Fault::kMisaligned) LoadAlign(held, rows.in<uint32_t>() + 1);
    if (fault == Fault::kPastUb) StoreAlign(rows.in<uint32_t>(1024), held, all);
    if (fault == Fault::kUnsetRegister) Reg::Add(held, held, unset, all);
    if (fault == Fault::kPastTensor) LoadAlign(held, rows.in<uint32_t>() + 8);
    if (fault == Fault::kUnsetIndex) Reg::Gather(held, rows.in<uint32_t>(), unset, all);
    if (fault == Fault::kSameIndex) Reg::Scatter(rows.in<uint32_t>(), held, held, all);
    if (fault == Fault::kOddBase) Reg::Gather(held, rows.in<uint32_t>() + 1, held, all);
    if (fault == Fault::kNoPre) LoadUnAlign(held, head, rows.in<uint32_t>() + 1);
    Reg::ClearSpr<SpecialPurposeReg::AR>();
    for (uint16_t turn = 0; turn < 2 && fault == Fault::kTwoSqueezes; ++turn)
        Squeeze<uint32_t, Reg::GatherMaskMode::STORE_REG>(held, held, all);
    if (fault == Fault::kWrongType) Reg::And(real, real, real, all);
    if (fault == Fault::kWrongMerge) Reg::Mul<uint32_t, MaskMergeMode::MERGING>(held, held, held, all);
    rows.put(held);
}

__simd_vf__ inline void repeat(Rows rows, Work work, uint16_t turns) {
    auto real = rows.get<float>(0);
    auto whole = rows.get<uint32_t>(0);
    auto bytes = rows.get<uint8_t>(0);
    auto counts = rows.get<uint16_t>(0);
    RegTensor<half> narrow;
    RegTensor<fp8_e4m3fn_t> tiny;
    MaskReg all = CreateMask<uint8_t>();
    auto* to = rows.next<float>();
    for (uint16_t turn = 0; turn < turns; ++turn) {
        if (work == Work::kLoad || work == Work::kCopy) LoadAlign(real, rows.in<float>());
        if (work == Work::kCopy) StoreAlign(to, real, all);
        if (work == Work::kGather) Reg::Gather(real, rows.in<float>(), whole, all);
        if (work == Work::kAddFloats) Reg::Add(real, real, real, all);
        if (work == Work::kAddIntegers) Reg::Add(whole, whole, whole, all);
        if (work == Work::kExp) Reg::Exp(real, real, all);
        if (work == Work::kNarrow) Reg::Cast<half, float, LayoutZMrgZRndRSatNS>(narrow, real, all);
        if (work == Work::kToFp8) Reg::Cast<fp8_e4m3fn_t, float, LayoutZMrgZRndRSatNS>(tiny, real, all);
        if (work == Work::kReduce) Reduce<ReduceType::SUM>(real, real, all);
        if (work == Work::kSqueeze) Squeeze(real, real, all);
        if (work == Work::kHistogram)
            Histograms<uint8_t, uint16_t, HistogramsBinType::BIN0, HistogramsType::FREQUENCY>(counts, bytes, all);
    }
}
