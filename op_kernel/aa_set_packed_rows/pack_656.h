// Packs a tile of 656-byte rows. Each 128 latents get the scale and the values that `quantize` gives.
#pragma once

#include "tile.h"

namespace aa::set_packed_rows {

constexpr int32_t kScalesIn656 = Row656::kLatents / Row656::kTile;

// Gives each scale a block of its own.
__aicore__ inline LocalTensor<float> find_scales(float largest_value, int32_t rows) {
    const LocalTensor<float> spread = Memory::small(Memory::kSpread);
    const LocalTensor<float> scales = Memory::small(Memory::kScales);
    const LocalTensor<float> divisor = Memory::small(Memory::kLargest);
    const int32_t repeats = ceil_div(rows * kScalesIn656, kFloatsPerBlock);
    spread_over_blocks(spread, largest_of_groups(rows), rows * kGroups);
    vector_barrier();
    AscendC::Max(scales, spread, spread[kFloatsPerBlock], kFloatLanes, repeats,
                 AscendC::BinaryRepeatParams(1, 2, 2, 8, 16, 16));
    AscendC::Duplicate(divisor, largest_value, kFloatLanes);
    Matrix{scales, repeats, kFloatLanes, kFloatLanes}.by_column<Op::kExactDiv>(divisor);
    return scales;
}

// A scale fills its block, so the lane that is copied decides where it lands.
__aicore__ inline void place_scales(const Bytes& packed, const LocalTensor<float>& scales, int32_t rows) {
    const AscendC::CopyRepeatParams strides(1, 1, kOutPitch<Row656> / kBlockBytes, kScalesIn656);
    vector_barrier();
    for (int32_t i = 0; i < kScalesIn656; ++i) {
        uint64_t lane[2] = {uint64_t{1} << i, 0};
        AscendC::Copy(packed[Row656::kScalesAt].ReinterpretCast<float>(), scales[i * kFloatsPerBlock], lane, rows,
                      strides);
    }
}

__aicore__ inline void pack(Row656, const Bytes& packed, const Bytes& source, const row_quantize::Types& types,
                            int32_t rows) {
    constexpr int32_t kLatentBytes = Row656::kLatents * sizeof(half);
    copy_strip({Memory::work(), kLatentBytes}, {source, kInPitch<Row656>}, kLatentBytes, rows);
    to_float(Memory::values(), Memory::work(), types.input, rows * kRowFloats, {});
    const LocalTensor<float> scales = find_scales(types.largest, rows);
    place_scales(packed, scales, rows);
    const LocalTensor<float> divisors = Memory::small(Memory::kSpread);
    AscendC::Maxs(divisors, scales, kSmallestNormalFloat, rows * kScalesIn656 * kFloatsPerBlock);
    Matrix{Memory::values(), rows * kScalesIn656, Row656::kTile, Row656::kTile}.by_row<Op::kExactDiv>(divisors);
    place_latents<Row656>(packed, types.output, rows);
    copy_strip({packed[Row656::kRopeAt], kOutPitch<Row656>}, {source[kLatentBytes], kInPitch<Row656>}, kRopeBytes,
               rows);
}

}  // namespace aa::set_packed_rows
