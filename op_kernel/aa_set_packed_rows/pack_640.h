// Packs a tile of 640-byte rows, on the 950. The rope part is scaled as an eighth group, whose results are dropped:
// that way each step is one instruction over the whole tile.
#pragma once

#include "tile.h"

namespace aa::set_packed_rows {

constexpr int32_t kMantissaBits = 23;

// The biased exponent of each group's scale, which is rounded up to a power of two. NaN and infinity give 255.
__aicore__ inline LocalTensor<int32_t> find_exponents(int32_t rows) {
    const int32_t count = rows * kGroups;
    const LocalTensor<float> scales = largest_of_groups(rows);
    const LocalTensor<int32_t> bits = scales.ReinterpretCast<int32_t>();
    vector_barrier();
    AscendC::Maxs(scales, scales, Row640::kLeastMagnitude, count);
    vector_barrier();
    AscendC::Muls(scales, scales, 1.0F / kLargestFp8, count);
    vector_barrier();
    AscendC::Mins(bits, bits, int32_t{255} << kMantissaBits, count);
    vector_barrier();
    AscendC::Adds(bits, bits, (int32_t{1} << kMantissaBits) - 1, count);
    vector_barrier();
    AscendC::ShiftRight(bits, bits, kMantissaBits, count);
    return bits;
}

// The exponent 255 gives the factor -infinity, so that its whole group becomes NaN in fp8.
__aicore__ inline void divide_by_scales(const LocalTensor<int32_t>& exponents, int32_t rows) {
    const int32_t count = rows * kGroups;
    const LocalTensor<float> factors = Memory::small(Memory::kScales);
    const LocalTensor<int32_t> bits = factors.ReinterpretCast<int32_t>();
    AscendC::Muls(bits, exponents, -(int32_t{1} << kMantissaBits), count);
    vector_barrier();
    AscendC::Adds(bits, bits, int32_t{254} << kMantissaBits, count);
    spread_over_blocks(Memory::small(Memory::kSpread), factors, count);
    Matrix{Memory::values(), count, Row640::kTile, Row640::kTile}.by_row<Op::kMul>(Memory::small(Memory::kSpread));
}

__aicore__ inline void pack(Row640, const Bytes& packed, const Bytes& source, const row_quantize::Types& types,
                            int32_t rows) {
    constexpr uint8_t kPitch = kOutPitch<Row640> / kBlockBytes;
    constexpr uint64_t kScales = Row640::kLatents / Row640::kTile;
    constexpr uint64_t kTailWords = (Row640::kBytes - Row640::kScalesAt) / sizeof(int32_t);
    const Bytes tail = packed[Row640::kScalesAt];
    AscendC::Duplicate(tail.ReinterpretCast<int32_t>(), 0, kTailWords, rows, 1, kPitch);
    to_float(Memory::values(), source, types.input, rows * kRowFloats, {});
    const LocalTensor<int32_t> exponents = find_exponents(rows);
    AscendC::Cast(packed[Row640::kRopeAt].ReinterpretCast<bfloat16_t>(), Memory::values()[Row640::kLatents],
                  AscendC::RoundMode::CAST_RINT, uint64_t{kRopeDim}, rows,
                  AscendC::UnaryRepeatParams(1, 1, kPitch, kRowFloats / kFloatsPerBlock));
    vector_barrier();
    AscendC::Cast(tail, exponents, AscendC::RoundMode::CAST_NONE, kScales, rows,
                  AscendC::UnaryRepeatParams(1, 1, kPitch, 1));
    divide_by_scales(exponents, rows);
    place_latents<Row640>(packed, Element::kFp8, rows);
}

}  // namespace aa::set_packed_rows
