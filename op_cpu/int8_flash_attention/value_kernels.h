// The product of quantised probabilities with values, and the output.
#pragma once

#include <type_traits>

#include "op_cpu/common/product_kernels.h"
#include "op_cpu/simd/floats.h"

namespace aa::cpu {

// Probabilities are quantised in blocks of this many keys.
constexpr int kBlockKeys = 256;
// Up to this many rows, every level keeps their sums in registers, and so would read a packed value just once.
constexpr int kMaxDirectValueRows = 4;

// Rows of probabilities, and the rows of fp32 totals that their weighted values are added to.
struct Weighing {
    const int16_t* probs;  // kBlockKeys apart, and zero up to the next multiple of two keys, or of eight for `weigh`.
    const float* steps;    // What a probability of 1 is worth in each row.
    float* totals;         // head_dim apart.
    int rows;
};

struct ValueKernels {
    // Takes up to a word for every two keys and each element of a head.
    void (*pack)(const Columns& values, uint32_t* packed, Prefetcher& prefetcher);
    void (*weigh)(const Weighing& weighing, const uint32_t* packed, int keys, int head_dim);
    // For up to kMaxDirectValueRows rows.
    void (*weigh_direct)(const Weighing& weighing, const Columns& values, Prefetcher& prefetcher);
    void (*add)(const char* value, float weight, int head_dim, float* totals);
    // `channel_scales` may be null.
    void (*write)(const float* totals, float factor, const float* channel_scales, int head_dim, Element element,
                  char* to);
};

// Adds a register tile's sums to the totals.
template <class Simd>
struct WeighedEnds {
    using Ops = FloatOps<Simd>;
    using Ints = typename Simd::Ints;

    const float* steps;
    float* totals;
    int64_t row_stride;

    AA_INLINE Ints start(int /*row*/, int /*vector*/) const { return Ints{}; }
    AA_INLINE void finish(int row, int vector, Ints sums) const {
        float* to = totals + row * row_stride + vector * Simd::kLanes;
        store(to, Simd::multiply_add(Ops::from_ints(sums), Ops::all(steps[row]), load<typename Simd::Floats>(to)));
    }
};

template <class Simd>
struct Values {
    using Ops = FloatOps<Simd>;
    using Floats = typename Simd::Floats;
    using Ints = typename Simd::Ints;
    using Words = typename Simd::Words;

    static constexpr int kLanes = Simd::kLanes;
    static constexpr int kLineBytes = Prefetcher::kLineBytes;

    static void pack(const Columns& values, uint32_t* packed, Prefetcher& shared_prefetcher) {
        const Columns own = values;
        Prefetcher prefetcher = shared_prefetcher;
        for (int key = 0; key < own.count; key += 2) {
            const char* const first = own.addresses[key] + own.offset;
            const char* const second = own.addresses[key + 1] + own.offset;
            int at = 0;
            for (; at + kLineBytes <= own.depth; at += kLineBytes, packed += kLineBytes) {
                prefetcher.advance_by<2>();
                AA_UNROLL
                for (int i = 0; i < kLineBytes; i += kLanes)
                    store(packed + i, Simd::interleave(first + at + i, second + at + i));
            }
            for (; at < own.depth; at += kLanes, packed += kLanes) {
                if (at % 16 == 0) prefetcher.advance<1>();
                store(packed, Simd::interleave(first + at, second + at));
            }
        }
        shared_prefetcher = prefetcher;
    }

    static void weigh(const Weighing& weighing, const uint32_t* packed, int keys, int head_dim) {
        for (int at = 0; at < head_dim; at += Simd::kTileVectors * kLanes) {
            for (int row = 0; row < weighing.rows; row += Simd::kTileRows) {
                const TileOperands operands{weighing.probs + row * kBlockKeys, kBlockKeys / 2, packed + at, head_dim,
                                            (keys + 1) / 2};
                const Ends ends{weighing.steps + row, weighing.totals + row * head_dim + at, head_dim};
                multiply_up_to<ProbabilityDot<Simd>>(weighing.rows - row, (head_dim - at) / kLanes, operands, ends);
            }
        }
    }

    template <int kRows = kMaxDirectValueRows>
    static void weigh_direct(const Weighing& weighing, const Columns& values, Prefetcher& prefetcher) {
        if constexpr (kRows > 1) {
            if (weighing.rows < kRows) return weigh_direct<kRows - 1>(weighing, values, prefetcher);
        }
        constexpr int kVectors = kRows <= 2 ? 4 : Simd::kTileVectors;
        int at = 0;
        for (; at + kVectors * kLanes <= values.depth; at += kVectors * kLanes)
            weigh_channels<kRows, kVectors>(weighing, values, at, prefetcher);
        for (; at < values.depth; at += kLanes) weigh_channels<kRows, 1>(weighing, values, at, prefetcher);
    }

    static void add(const char* value, float weight, int head_dim, float* totals) {
        for (int i = 0; i < head_dim; i += kLanes) {
            const Floats elements = Ops::template read<Element::kInt8>(value + i);
            store(totals + i, Simd::multiply_add(elements, Ops::all(weight), load<Floats>(totals + i)));
        }
    }

    static void write(const float* totals, float factor, const float* channel_scales, int head_dim, Element element,
                      char* to) {
        Ops::write_row(element, to, head_dim, [&](int i) {
            const Floats outputs = load<Floats>(totals + i) * factor;
            return channel_scales == nullptr ? outputs : outputs * load<Floats>(channel_scales + i);
        });
    }

private:
    using Ends = WeighedEnds<Simd>;

    template <int kRows, int kVectors>
    static AA_INLINE void weigh_channels(const Weighing& weighing, const Columns& values, int at,
                                         Prefetcher& shared_prefetcher) {
        const Columns own = values;
        const int16_t* probs = weighing.probs;
        Prefetcher prefetcher = shared_prefetcher;
        Ints sums[kRows][kVectors] = {};
        for (int key = 0; key < own.count; key += 2) {
            if (at % kLineBytes == 0) prefetcher.advance_by<2>();
            const char* const first = own.addresses[key] + own.offset + at;
            const char* const second = own.addresses[key + 1] + own.offset + at;
            AA_UNROLL
            for (int v = 0; v < kVectors; ++v) {
                const Words pairs = Simd::interleave(first + v * kLanes, second + v * kLanes);
                AA_UNROLL
                for (int row = 0; row < kRows; ++row) {
                    const auto repeated = broadcast<Words>(load<uint32_t>(probs + row * kBlockKeys + key));
                    sums[row][v] = Simd::add_pairs(sums[row][v], repeated, pairs);
                }
            }
        }
        shared_prefetcher = prefetcher;
        const Ends ends{weighing.steps, weighing.totals + at, own.depth};
        AA_UNROLL
        for (int i = 0; i < kRows * kVectors; ++i)
            ends.finish(i / kVectors, i % kVectors, sums[i / kVectors][i % kVectors]);
    }
};

// For levels with signed quads. A probability is split into two bytes, each in a row of its own, and a word of packed
// values holds four keys.
template <class Simd>
struct QuadValues {
    static constexpr int kLanes = Simd::kLanes;
    static constexpr int kRowsAtOnce = Simd::kTileRows;

    static void pack(const Columns& values, uint32_t* packed, Prefetcher& prefetcher) {
        for (int key = 0; key < values.count; key += 4) {
            for (int at = 0; at < values.depth; at += 16, packed += 16) {
                prefetcher.advance<1>();
                Simd::interleave_quads(values.addresses + key, values.offset + at, packed);
            }
        }
    }

    static void weigh(const Weighing& weighing, const uint32_t* packed, int keys, int head_dim) {
        alignas(64) int8_t bytes[2 * kRowsAtOnce][kBlockKeys];
        float steps[2 * kRowsAtOnce];
        for (int first = 0; first < weighing.rows; first += kRowsAtOnce) {
            const int rows = weighing.rows - first < kRowsAtOnce ? weighing.rows - first : kRowsAtOnce;
            for (int row = 0; row < rows; ++row) {
                const int16_t* probs = weighing.probs + (first + row) * kBlockKeys;
                for (int key = 0; key < keys; key += 8) {
                    Simd::split_negated(probs + key, bytes[row] + key, bytes[rows + row] + key);
                }
                steps[row] = -256.0F * weighing.steps[first + row];
                steps[rows + row] = -weighing.steps[first + row];
            }
            for (int at = 0; at < head_dim; at += Simd::kTileVectors * kLanes) {
                for (int half = 0; half < 2 * rows; half += rows) {
                    const TileOperands operands{bytes[half], kBlockKeys / 4, packed + at, head_dim, (keys + 3) / 4};
                    const WeighedEnds<Simd> ends{steps + half, weighing.totals + first * head_dim + at, head_dim};
                    multiply_up_to<SignedDot<Simd>>(rows, (head_dim - at) / kLanes, operands, ends);
                }
            }
        }
    }
};

template <class Simd, class Packing = std::conditional_t<Simd::kHasSignedQuads, QuadValues<Simd>, Values<Simd>>>
constexpr ValueKernels kValueKernelsOf = {Packing::pack, Packing::weigh, Values<Simd>::template weigh_direct<>,
                                          Values<Simd>::add, Values<Simd>::write};

}  // namespace aa::cpu
