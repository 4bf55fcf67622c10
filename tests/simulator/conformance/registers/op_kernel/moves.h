// Loads, stores and masks.
#pragma once

#include "rows.h"

template <LoadDist... kDists>
__simd_callee__ inline void load_as(Rows& rows) {
    RegTensor<uint8_t> held;
    ((LoadAlign<uint8_t, kDists>(held, rows.in<uint8_t>()), rows.put(held)), ...);
}

__simd_vf__ inline void loads(Rows rows) {
    using D = LoadDist;
    load_as<D::DIST_BRC_B8, D::DIST_BRC_B16, D::DIST_BRC_B32, D::DIST_US_B8, D::DIST_US_B16, D::DIST_DS_B8,
            D::DIST_DS_B16, D::DIST_UNPACK_B8, D::DIST_UNPACK_B16, D::DIST_UNPACK_B32, D::DIST_UNPACK4_B8, D::DIST_BLK,
            D::DIST_E2B_B16, D::DIST_E2B_B32>(rows);
    RegTensor<int16_t> held;
    RegTensor<int16_t> odd;
    auto* from = rows.in<int16_t>();
    LoadAlign<int16_t, PostLiteral::POST_MODE_UPDATE, D::DIST_DINTLV_B16>(held, odd, from, 16);
    rows.put(held);
    rows.put(odd);
    LoadAlign(held, from, CreateAddrReg<int16_t>(2, 16, 1, 32));
    rows.put(held);
    MaskReg mask = first<int16_t>(33);
    LoadAlign<int16_t, DataCopyMode::DATA_BLOCK_COPY>(held, rows.in<int16_t>(), 2, mask);
    rows.put(held);
    Load(held, rows.in<int16_t>() + 3);
    rows.put(held);
}

template <typename T, StoreDist kDist>
__simd_callee__ inline void store_as(Rows& rows) {
    auto held = rows.get<T>(0);
    MaskReg mask = first<T>(20);
    StoreAlign<T, kDist>(rows.next<T>(), held, mask);
}

__simd_vf__ inline void stores(Rows rows) {
    store_as<int16_t, StoreDist::DIST_NORM>(rows);
    store_as<int32_t, StoreDist::DIST_FIRST_ELEMENT_B32>(rows);
    store_as<int16_t, StoreDist::DIST_PACK_B16>(rows);
    store_as<int32_t, StoreDist::DIST_PACK_B32>(rows);
    store_as<int64_t, StoreDist::DIST_PACK_B64>(rows);
    store_as<int32_t, StoreDist::DIST_PACK4_B32>(rows);
    auto even = rows.get<int16_t>(0);
    auto odd = rows.get<int16_t>(1);
    MaskReg mask = first<int16_t>(1);
    StoreAlign<int16_t, StoreDist::DIST_INTLV_B16>(rows.next<int16_t>(2), even, odd, mask);
    mask = first<int16_t>(20);
    StoreAlign<int16_t, DataCopyMode::DATA_BLOCK_COPY>(rows.next<int16_t>(), even, 3, mask);
    for (const bool finishes : {true, false}) {
        UnalignRegForStore tail;
        auto* to = rows.next<int16_t>() + 3;
        StoreUnAlign(to, even, tail, 20);
        StoreUnAlign(to, odd, tail, 30);
        if (finishes) StoreUnAlignPost(to, tail, 0);
    }
}

// The third row holds the indices.
__simd_vf__ inline void by_index(Rows rows) {
    auto indices = rows.get<uint32_t>(2);
    auto values = rows.get<int32_t>(0);
    RegTensor<int32_t> held;
    MaskReg mask = first<int32_t>(50);
    Reg::Gather(held, rows.in<int32_t>(), indices, mask);
    rows.put(held);
    Reg::Gather(held, values, indices);
    rows.put(held);
    Reg::Scatter(rows.next<int32_t>(2), values, indices, mask);
}

template <MaskPattern... kPatterns>
__simd_callee__ inline void put_patterns(Rows& rows) {
    (rows.put(CreateMask<half, kPatterns>()), ...);
}

__simd_vf__ inline void masks(Rows rows) {
    put_patterns<MaskPattern::ALL, MaskPattern::VL3, MaskPattern::M3, MaskPattern::Q, MaskPattern::ALLF>(rows);
    uint32_t left = 70;
    for (int turn = 0; turn < 3; ++turn) rows.put(UpdateMask<float>(left));
    MaskReg a;
    MaskReg b;
    MaskReg result;
    LoadAlign(a, rows.in<uint8_t>());
    rows.put(a);
    LoadAlign<uint8_t, MaskDist::DIST_US>(b, rows.in<uint8_t>(1));
    rows.put(b);
    auto bits = rows.get<uint32_t>(0);
    MaskGenWithRegTensor<uint32_t, 3>(result, bits);
    rows.put(result);
    Reg::Not(result, a, b);
    rows.put(result);
    Pack<HighLowPart::HIGHEST>(result, a);
    rows.put(result);
    UnPack<HighLowPart::LOWEST>(result, a);
    rows.put(result);
    StoreAlign<uint8_t, MaskDist::DIST_PACK>(rows.next<uint8_t>(), a);
}
