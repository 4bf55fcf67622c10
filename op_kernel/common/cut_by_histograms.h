// Finds a cut by radix select, with the 950's histograms of bytes.
#pragma once

#include "sieve.h"
#include "ub_address.h"

namespace aa {
namespace radix {

namespace Reg = AscendC::Reg;

// A score becomes a key, which is an unsigned number that is smaller for a better score. Its bytes are its digits.
constexpr int32_t kDigits = 4;
constexpr uint32_t kMinusZeroKey = 0x80000000U;

// A tile holds a register of each digit, the most significant first, and then a mask of the keys that are still open.
constexpr int32_t kTileKeys = 256;
constexpr int32_t kMaskOffset = kDigits * kTileKeys;
constexpr int32_t kTileBytes = kMaskOffset + kBlockBytes;

__aicore__ inline float score_of(uint32_t key) {
    union {
        uint32_t bits;
        float value;
    } score = {key >= kMinusZeroKey ? key : key ^ (kMinusZeroKey - 1)};
    return score.value;
}

__simd_vf__ inline void split_into_digits(__ubuf__ uint8_t* tiles, __ubuf__ uint8_t* scores, uint32_t count,
                                          uint16_t tile_count) {
    Reg::RegTensor<uint8_t> even[2];
    Reg::RegTensor<uint8_t> odd[2];
    Reg::RegTensor<uint8_t> first;
    Reg::RegTensor<uint8_t> second;
    Reg::RegTensor<uint8_t> third;
    Reg::RegTensor<uint8_t> fourth;
    Reg::RegTensor<uint8_t> ones;
    Reg::RegTensor<uint8_t> zeros;
    Reg::RegTensor<uint8_t> flip;
    Reg::MaskReg all = Reg::CreateMask<uint8_t>();
    Reg::MaskReg positive;
    Reg::MaskReg present;
    Reg::Duplicate(ones, uint8_t{0xFF});
    Reg::Duplicate(zeros, uint8_t{0});
    for (uint16_t tile = 0; tile < tile_count; ++tile) {
        present = Reg::UpdateMask<uint8_t>(count);
        Reg::LoadAlign<uint8_t, Reg::LoadDist::DIST_DINTLV_B8>(even[0], odd[0], scores + tile * kMaskOffset);
        Reg::LoadAlign<uint8_t, Reg::LoadDist::DIST_DINTLV_B8>(even[1], odd[1],
                                                               scores + tile * kMaskOffset + kMaskOffset / 2);
        Reg::DeInterleave(fourth, second, even[0], even[1]);
        Reg::DeInterleave(third, first, odd[0], odd[1]);
        Reg::Compares<uint8_t, AscendC::CMPMODE::LT>(positive, first, uint8_t{0x80}, all);
        Reg::Select(flip, ones, zeros, positive);
        Reg::Xor(second, second, flip, all);
        Reg::Xor(third, third, flip, all);
        Reg::Xor(fourth, fourth, flip, all);
        Reg::ShiftRights(flip, flip, int16_t{1}, all);
        Reg::Xor(first, first, flip, all);
        Reg::StoreAlign(tiles + tile * kTileBytes, first, all);
        Reg::StoreAlign(tiles + tile * kTileBytes + kTileKeys, second, all);
        Reg::StoreAlign(tiles + tile * kTileBytes + 2 * kTileKeys, third, all);
        Reg::StoreAlign(tiles + tile * kTileBytes + 3 * kTileKeys, fourth, all);
        Reg::StoreAlign(tiles + tile * kTileBytes + kMaskOffset, present);
    }
}

// Finds the digit of the open key at `place`, and how many open keys have a smaller one.
__simd_vf__ inline void find_digit(__ubuf__ uint32_t* found, __ubuf__ uint16_t* keys_before, __ubuf__ uint8_t* digits,
                                   __ubuf__ uint8_t* masks, uint16_t place, uint16_t tile_count) {
    constexpr Reg::HistogramsType kRunning = Reg::HistogramsType::ACCUMULATE;
    Reg::RegTensor<uint8_t> digit;
    Reg::RegTensor<uint16_t> low;
    Reg::RegTensor<uint16_t> high;
    Reg::MaskReg all = Reg::CreateMask<uint16_t>();
    Reg::RegTensor<uint16_t> zeros;
    Reg::RegTensor<uint16_t> passed;
    Reg::RegTensor<uint16_t> passed_high;
    Reg::RegTensor<uint32_t> bins;
    Reg::MaskReg open;
    Reg::MaskReg before;
    Reg::Duplicate(low, uint16_t{0});
    Reg::Duplicate(high, uint16_t{0});
    for (uint16_t tile = 0; tile < tile_count; ++tile) {
        Reg::LoadAlign(open, masks + tile * kTileBytes);
        Reg::LoadAlign(digit, digits + tile * kTileBytes);
        Reg::Histograms<uint8_t, uint16_t, Reg::HistogramsBinType::BIN0, kRunning>(low, digit, open);
        Reg::Histograms<uint8_t, uint16_t, Reg::HistogramsBinType::BIN1, kRunning>(high, digit, open);
    }
    // The totals are running ones, so the bins before the key's are those whose total is at most its place.
    Reg::Duplicate(zeros, uint16_t{0});
    Reg::Compares<uint16_t, AscendC::CMPMODE::LE>(before, low, place, all);
    Reg::Select(low, low, zeros, before);
    Reg::Duplicate(passed, uint16_t{1}, before);
    Reg::Compares<uint16_t, AscendC::CMPMODE::LE>(before, high, place, all);
    Reg::Select(high, high, zeros, before);
    Reg::Duplicate(passed_high, uint16_t{1}, before);
    Reg::Add(passed, passed, passed_high, all);
    Reg::Reduce<Reg::ReduceType::SUM>(bins, passed, all);
    Reg::Max(low, low, high, all);
    Reg::Reduce<Reg::ReduceType::MAX>(high, low, all);
    Reg::StoreAlign<uint32_t, Reg::StoreDist::DIST_FIRST_ELEMENT_B32>(found, bins, all);
    Reg::StoreAlign<uint16_t, Reg::StoreDist::DIST_FIRST_ELEMENT_B16>(keys_before, high, all);
}

// Only the keys whose digit has this value stay open.
__simd_vf__ inline void narrow(__ubuf__ uint8_t* masks, __ubuf__ uint8_t* digits, uint8_t value, uint16_t tile_count) {
    Reg::RegTensor<uint8_t> digit;
    Reg::MaskReg open;
    for (uint16_t tile = 0; tile < tile_count; ++tile) {
        Reg::LoadAlign(open, masks + tile * kTileBytes);
        Reg::LoadAlign(digit, digits + tile * kTileBytes);
        Reg::Compares<uint8_t, AscendC::CMPMODE::EQ>(open, digit, value, open);
        Reg::StoreAlign(masks + tile * kTileBytes, open);
    }
}

}  // namespace radix

// A cut that leaves from `rank` to `rank + slack` of the scores, which must be more than that.
__aicore__ inline Cut find_cut(const Sieve& sieve, const LocalTensor<float>& scores, int32_t count, int32_t rank,
                               int32_t slack) {
    using namespace radix;
    const LocalTensor<uint32_t> found = sieve.scratch.ReinterpretCast<uint32_t>();
    const LocalTensor<uint16_t> keys_before = sieve.scratch[kFloatsPerBlock].ReinterpretCast<uint16_t>();
    const auto tiles = address_of(sieve.scratch[kFloatLanes].ReinterpretCast<uint8_t>());
    const auto tile_count = static_cast<uint16_t>(ceil_div(count, kTileKeys));
    asc_vf_call<split_into_digits>(tiles, address_of(scores.ReinterpretCast<uint8_t>()), static_cast<uint32_t>(count),
                                   tile_count);
    uint32_t key = 0;
    for (int32_t digit = 0;; ++digit) {
        // Bins are narrow, so a tight cut costs no more passes.
        asc_vf_call<find_digit>(address_of(found), address_of(keys_before), tiles + digit * kTileKeys,
                                tiles + kMaskOffset, static_cast<uint16_t>(rank + slack / 4), tile_count);
        order_pipes<HardEvent::V_S>();
        const uint32_t value = found.GetValue(0);
        rank -= keys_before.GetValue(0);
        order_pipes<HardEvent::S_V>();
        key |= value << (8 * (kDigits - 1 - digit));
        // A cut at -0 would also drop the zeros, which come before it.
        if (digit + 1 == kDigits || (rank <= 0 && key != kMinusZeroKey)) return {score_of(key), larger(rank, 0)};
        asc_vf_call<narrow>(tiles + kMaskOffset, tiles + digit * kTileKeys, static_cast<uint8_t>(value), tile_count);
    }
}

}  // namespace aa
