// Calls that work lane by lane, and casts.
#pragma once

#include "rows.h"

constexpr uint32_t kActiveLanes = 50;

// Each call starts with the third row in its destination.
template <typename T>
struct Lanes {
    __simd_callee__ explicit Lanes(const Rows& given)
        : rows(given), a(rows.get<T>(0)), b(rows.get<T>(1)), out(rows.get<T>(2)) {}
    __simd_callee__ void put() {
        rows.put(out);
        LoadAlign(out, rows.in<T>(2));
    }

    Rows rows;
    RegTensor<T> a;
    RegTensor<T> b;
    RegTensor<T> out;
    MaskReg mask = first<T>(kActiveLanes);
};

template <typename T>
__simd_vf__ inline void arithmetic(Rows given) {
    Lanes<T> lanes(given);
    auto& [rows, a, b, out, mask] = lanes;
    Reg::Add(out, a, b, mask), lanes.put();
    Reg::Sub(out, a, b, mask), lanes.put();
    Reg::Mul(out, a, b, mask), lanes.put();
    Reg::Min(out, a, b, mask), lanes.put();
    Reg::Muls(out, a, 3, mask), lanes.put();
    Reg::Maxs(out, a, 2, mask), lanes.put();
    Reg::Abs(out, a, mask), lanes.put();
    Reg::Neg(out, a, mask), lanes.put();
    Reg::MulAddDst(out, a, b, mask), lanes.put();
    Reg::Max<T, MaskMergeMode::MERGING>(out, a, b, mask), lanes.put();
    Move(out, a, mask), lanes.put();
    Reg::Duplicate(out, a, mask), lanes.put();
    Reg::Arange<T, IndexOrder::DECREASE_ORDER>(out, 0), lanes.put();
    MaskReg less;
    Reg::Compare<T, CMPMODE::LT>(less, a, b, mask);
    Reg::Select(out, a, b, less), lanes.put();
}

__simd_vf__ inline void real_functions(Rows given) {
    Lanes<float> lanes(given);
    auto& [rows, a, b, out, mask] = lanes;
    Reg::Exp(out, a, mask), lanes.put();
    Reg::Ln(out, b, mask), lanes.put();
    Reg::Div(out, a, b, mask), lanes.put();
    Reg::ExpSub(out, a, b, mask), lanes.put();
    Reg::LeakyRelu(out, a, 0.25F, mask), lanes.put();
    MulDstAdd(out, a, b, mask), lanes.put();
    Reg::Sqrt(out, b, mask), lanes.put();
    static constexpr SqrtSpecificMode kFast{MaskMergeMode::ZEROING, false, SqrtAlgo::FAST_INVERSE};
    Reg::Sqrt<float, &kFast>(out, b, mask), lanes.put();
}

// Two rows of lower words, and then two of upper words.
template <typename T>
__simd_vf__ inline void long_arithmetic(Rows rows) {
    RegTensor<T> words[] = {rows.get<T>(0), rows.get<T>(1), rows.get<T>(2), rows.get<T>(3)};
    RegTensor<T> out[6];
    MaskReg all = CreateMask<T>();
    MaskReg carry;
    Reg::Add(carry, out[0], words[0], words[1], all);
    AddC(carry, out[1], words[2], words[3], carry, all);
    Reg::Sub(carry, out[2], words[0], words[1], all);
    SubC(carry, out[3], words[2], words[3], carry, all);
    Reg::Mull(out[4], out[5], words[0], words[1], all);
    for (auto& each : out) rows.put(each);
}

__simd_vf__ inline void pairs(Rows rows) {
    RegTensor<int64_t, RegTraitNumTwo> a;
    RegTensor<int64_t, RegTraitNumTwo> b;
    uint32_t count = kActiveLanes;
    MaskReg mask = UpdateMask<int64_t, RegTraitNumTwo>(count);
    LoadAlign(a, rows.in<int64_t>(0));
    LoadAlign(b, rows.in<int64_t>(2));
    MaskReg less;
    Reg::Compare<int64_t, CMPMODE::LT>(less, a, b, mask);
    Reg::Muls(a, a, 3, mask);
    Reg::Select(a, a, b, less);
    auto* to = rows.next<int64_t>(2);
    MaskReg few = first<int32_t>(4);
    StoreAlign(to + 32, a, few);  // The next store overwrites this from the other half, which is no race.
    StoreAlign(to, a, mask);
}

template <RegLayout kPlace, RoundMode kRound, SatMode kSat = SatMode::NO_SAT,
          MaskMergeMode kMerge = MaskMergeMode::ZEROING>
inline constexpr CastTrait kTrait{kPlace, kSat, kMerge, kRound};

// Writes the narrow result, and what it widens to again.
template <typename Narrow, typename Wide, RegLayout kPlace, RoundMode kRound, SatMode kSat = SatMode::NO_SAT>
__simd_vf__ inline void there_and_back(Rows rows) {
    auto wide = rows.get<Wide>(0);
    RegTensor<Narrow> narrow;
    MaskReg all = CreateMask<Wide>();
    Reg::Cast<Narrow, Wide, kTrait<kPlace, kRound, kSat>>(narrow, wide, all);
    rows.put(narrow);
    all = CreateMask<Narrow>();
    Reg::Cast<Wide, Narrow, kTrait<kPlace, RoundMode::UNKNOWN>>(wide, narrow, all);
    rows.put(wide);
}

// The even halves come from the first row, and the odd ones from the second.
template <typename MaskType>
__simd_vf__ inline void merged_cast(Rows rows) {
    auto even = rows.get<float>(0);
    auto odd = rows.get<float>(1);
    RegTensor<half> both;
    MaskReg all = CreateMask<float>();
    Reg::Cast<half, float, kTrait<RegLayout::ONE, RoundMode::CAST_RINT>>(both, odd, all);
    all = CreateMask<MaskType>();
    Reg::Cast<half, float, kTrait<RegLayout::ZERO, RoundMode::CAST_RINT, SatMode::NO_SAT, MaskMergeMode::MERGING>>(
        both, even, all);
    rows.put(both);
}

// In the order of CASTS in test_register_arithmetic.py.
__aicore__ inline void casts(const Rows& rows, int32_t which) {
    using L = RegLayout;
    using R = RoundMode;
    SetCtrlSpr<60, 60>(0);  // Each call's trait then says whether it saturates.
    if (which == 0) there_and_back<bfloat16_t, float, L::ONE, R::CAST_RINT>(rows);
    if (which == 1) there_and_back<fp8_e4m3fn_t, float, L::TWO, R::CAST_RINT>(rows);
    if (which == 2) there_and_back<fp8_e4m3fn_t, float, L::ZERO, R::CAST_RINT, SatMode::SAT>(rows);
    if (which == 3) there_and_back<fp8_e5m2_t, float, L::THREE, R::CAST_RINT>(rows);
    if (which == 4) there_and_back<int8_t, half, L::ONE, R::CAST_FLOOR, SatMode::SAT>(rows);
    if (which == 5) there_and_back<uint8_t, uint32_t, L::ONE, R::UNKNOWN>(rows);
    if (which == 6) there_and_back<int4x2_t, half, L::TWO, R::CAST_RINT, SatMode::SAT>(rows);
    if (which == 7) there_and_back<fp4x2_e2m1_t, bfloat16_t, L::ONE, R::CAST_RINT>(rows);
    if (which == 8) there_and_back<fp4x2_e1m2_t, bfloat16_t, L::ZERO, R::CAST_CEIL>(rows);
    SetCtrlSpr<60, 60>(1);
}
