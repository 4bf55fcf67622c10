// The loops that pack one cache row.
#pragma once

#include "op_cpu/row_quantize/quantize_kernels.h"
#include "op_kernel/common/packed_rows.h"

namespace aa::cpu {

using PackRow = void (*)(const char* latents, const char* rope, char* to);

template <class Simd>
struct Packer {
    static PackRow choose(int32_t row_bytes, Element source, Element target) {
        return source == Element::kHalf ? choose_for<Element::kHalf>(row_bytes, target)
                                        : choose_for<Element::kBf16>(row_bytes, target);
    }

private:
    using Ops = FloatOps<Simd>;
    using Floats = typename Simd::Floats;
    using Ints = typename Simd::Ints;

    static constexpr int kLanes = Simd::kLanes;
    static constexpr int kSourceBytes = 2;
    static constexpr int kRopeBytes = kRopeDim * kSourceBytes;
    static constexpr int kPrefetchBytes = 2048;

    template <Element kSource>
    static PackRow choose_for(int32_t row_bytes, Element target) {
        if (row_bytes == Row640::kBytes) return pack_640<kSource>;
        return target == Element::kFp8 ? pack_656<kSource, Element::kFp8> : pack_656<kSource, Element::kInt8>;
    }

    template <Element kSource, Element kTarget>
    static void pack_656(const char* latents, const char* rope, char* to) {
        constexpr int kTiles = Row656::kLatents / Row656::kTile;
        float scales[kTiles];
        Quantizer<Simd, kTarget>::run(kSource, latents, kTiles, Row656::kTile,
                                      reinterpret_cast<int8_t*>(to + Row656::kLatentsAt), scales);
        __builtin_memcpy(to + Row656::kRopeAt, rope, kRopeBytes);
        __builtin_memcpy(to + Row656::kScalesAt, scales, sizeof(scales));
    }

    // The biased exponent of a tile's scale. 255 stands for NaN.
    template <Element kSource>
    static AA_INLINE uint32_t exponent_of(const char* tile) {
        Floats largest = Ops::all(Row640::kLeastMagnitude);
        AA_UNROLL
        for (int i = 0; i < Row640::kTile; i += kLanes) {
            const Floats x = Ops::template read<kSource>(tile + i * kSourceBytes);
            largest = Ops::max_magnitude(largest, bit_cast<Floats>(bit_cast<Ints>(x) & 0x7fffffff));
        }
        const float scale = Ops::template across<Ops::max_magnitude>(largest)[0] * (1 / kLargestFp8);
        return scale < kInfinity ? (bit_cast<uint32_t>(scale) + 0x7fffffU) >> 23 : 255;
    }

    template <Element kSource>
    static void pack_640(const char* latents, const char* rope, char* to) {
        constexpr int kTiles = Row640::kLatents / Row640::kTile;
        uint8_t tail[Row640::kBytes - Row640::kScalesAt] = {};
        for (int tile = 0; tile < kTiles; ++tile) {
            tail[tile] = static_cast<uint8_t>(exponent_of<kSource>(latents + tile * Row640::kTile * kSourceBytes));
        }
        for (int tile = 0; tile < kTiles; ++tile) {
            const float factor = tail[tile] == 255 ? __builtin_nanf("") : bit_cast<float>((254U - tail[tile]) << 23);
            AA_UNROLL
            for (int lane = 0; lane < Row640::kTile; lane += kLanes) {
                const int i = tile * Row640::kTile + lane;
                const char* from = latents + i * kSourceBytes;
                if (lane * kSourceBytes % 64 == 0) __builtin_prefetch(from + kPrefetchBytes);
                Ops::template write<Element::kFp8>(to + Row640::kLatentsAt + i,
                                                   Ops::template read<kSource>(from) * factor);
            }
        }
        if constexpr (kSource == Element::kBf16) {
            __builtin_memcpy(to + Row640::kRopeAt, rope, kRopeBytes);
        } else {
            Ops::template write_row<Element::kBf16>(to + Row640::kRopeAt, kRopeDim, [&](int i) {
                return Ops::template read<kSource>(rope + i * kSourceBytes);
            });
        }
        __builtin_memcpy(to + Row640::kScalesAt, tail, sizeof(tail));
    }
};

}  // namespace aa::cpu
