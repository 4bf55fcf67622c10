// Calls in which lanes meet.
#pragma once

#include "arithmetic.h"

__simd_vf__ inline void reductions(Rows given) {
    Lanes<float> lanes(given);
    auto& [rows, a, b, out, mask] = lanes;
    Reduce<ReduceType::SUM>(out, a, mask), lanes.put();
    Reduce<ReduceType::MAX>(out, a, mask), lanes.put();
    Reduce<ReduceType::MIN>(out, b, mask), lanes.put();
    Reg::ReduceDataBlock<ReduceType::MAX>(out, a, mask), lanes.put();
    PairReduceElem(out, a, mask), lanes.put();
}

__simd_vf__ inline void shuffles(Rows rows) {
    auto a = rows.get<int16_t>(0);
    auto b = rows.get<int16_t>(1);
    RegTensor<int16_t> out[4];
    Reg::Interleave(out[0], out[1], a, b);
    Reg::DeInterleave(out[2], out[3], a, b);
    for (auto& each : out) rows.put(each);
    RegTensor<uint8_t> narrow;
    Pack<uint8_t, int16_t, HighLowPart::HIGHEST>(narrow, a);
    rows.put(narrow);
    RegTensor<int32_t> wide;
    UnPack<int32_t, int16_t, HighLowPart::HIGHEST>(wide, a);
    rows.put(wide);
}

// Of the first 200 bytes in each of two rows.
template <HistogramsBinType kBins, HistogramsType kType>
__simd_callee__ inline void histogram(Rows& rows) {
    RegTensor<uint16_t> counts;
    Reg::Duplicate(counts, 0);
    for (uint16_t row = 0; row < 2; ++row) {
        auto values = rows.get<uint8_t>(row);
        MaskReg counted = first<uint8_t>(200);
        Histograms<uint8_t, uint16_t, kBins, kType>(counts, values, counted);
    }
    rows.put(counts);
}

__simd_vf__ inline void histograms(Rows rows) {
    histogram<HistogramsBinType::BIN0, HistogramsType::FREQUENCY>(rows);
    histogram<HistogramsBinType::BIN1, HistogramsType::FREQUENCY>(rows);
    histogram<HistogramsBinType::BIN0, HistogramsType::ACCUMULATE>(rows);
    histogram<HistogramsBinType::BIN1, HistogramsType::ACCUMULATE>(rows);
}

// Gathers the positive numbers of two rows, and then gives each lane of the last its place among them.
__simd_vf__ inline void squeeze(Rows rows) {
    auto* to = rows.next<int32_t>(2);
    RegTensor<int32_t> held;
    MaskReg positive;
    UnalignRegForStore tail;
    Reg::ClearSpr<SpecialPurposeReg::AR>();
    for (uint16_t row = 0; row < 2; ++row) {
        LoadAlign(held, rows.in<int32_t>(row));
        MaskReg all = CreateMask<int32_t>();
        Reg::Compares<int32_t, CMPMODE::GT>(positive, held, 0, all);
        Squeeze<int32_t, Reg::GatherMaskMode::STORE_REG>(held, held, positive);
        StoreUnAlign(to, held, tail);
    }
    StoreUnAlignPost(to, tail);
    Unsqueeze(held, positive);
    rows.put(held);
}
