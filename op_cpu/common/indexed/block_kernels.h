// The two products and the softmax of 16-bit attention, for the heads of a task's rows and one block of keys.
//
// Both products go a slice at a time. A slice is packed once into a square of 32-bit operands that stays in L1, and
// every register tile of heads then passes over it.
#pragma once

#include "op_cpu/common/online_softmax.h"
#include "op_cpu/common/register_tile.h"
#include "op_cpu/simd/dot.h"
#include "op_kernel/common/indexed/problem.h"

namespace aa::cpu {

// The keys of a block, and each side of a packed slice.
constexpr int kSliceWords = 64;

// Rows of 16-bit floats. Up to kSliceWords addresses are valid, and those past `count` lead to zeros.
struct GatheredRows {
    const char* const* addresses;
    int count;
    int width;
};

// What the stages of a block share.
struct BlockWork {
    int heads;
    bool value_is_key;
    uint32_t* packed;  // [step][kSliceWords]
    float* products;   // [head][kSliceWords]. The softmax turns them into the second product's operands.
    float* decays;     // One for each head.
    Prefetcher prefetcher;
    const uint64_t* hidden;  // For each head, a bit for each key that it cannot see. Null if there is none.
};

struct BlockKernels {
    // `rows` is [head][width]. Takes up to kSliceWords words for each head and each kSliceWords elements begun.
    void (*prepare_queries)(const char* rows, int heads, int width, uint32_t* prepared);
    void (*multiply_keys)(const uint32_t* prepared, const GatheredRows& keys, bool accumulate, BlockWork& work);
    void (*softmax)(int keys, float scale, Running* running, const BlockWork& work);
    // `totals` is [head][width].
    void (*weigh_values)(const GatheredRows& values, float* totals, BlockWork& work);
    void (*write)(const float* totals, float factor, int width, char* to);
    // Writes a row's latents and then its rope part.
    void (*unpack)(const char* row, const PackedRow& format, char* to);
};

// `Level` is Dot's level, with what FloatOps needs.
template <class Dot, class Level>
struct Block {
    using Simd = Level;
    using Ops = FloatOps<Simd>;
    using Softmax = OnlineSoftmax<Simd>;
    using Floats = typename Simd::Floats;
    using Words = typename Simd::Words;

    static constexpr Element kElement = Dot::kIsBf16 ? Element::kBf16 : Element::kHalf;
    static constexpr int kLanes = Simd::kLanes;
    static constexpr int kSliceDepth = kSliceWords * Dot::kDepth;
    // With fewer heads the products are too short to fetch the next block, so the packing does that too.
    static constexpr int kFewHeads = 12;
    static constexpr int kTileRows = kFloatTileRows<Simd>;
    static_assert(kSliceWords % (Softmax::kGroup * kLanes) == 0);

    // As [slice][head][step], so that the first product reads straight through.
    static void prepare_queries(const char* rows, int heads, int width, uint32_t* prepared) {
        for (int first = 0; first < width; first += kSliceDepth) {
            const int depth = at_most(width - first, kSliceDepth);
            for (int head = 0; head < heads; ++head, prepared += kSliceWords) {
                const char* row = rows + 2 * (head * width + first);
                if constexpr (Dot::kDepth == 2) {
                    __builtin_memcpy(prepared, row, 2 * depth);
                } else {
                    for (int i = 0; i < depth; i += kLanes) store(prepared + i, widen(row + 2 * i));
                }
            }
        }
    }

    static void multiply_keys(const uint32_t* prepared, const GatheredRows& keys, bool accumulate, BlockWork& work) {
        for (int first = 0; first < keys.width; first += kSliceDepth, prepared += work.heads * kSliceWords) {
            const int depth = at_most(keys.width - first, kSliceDepth);
            pack_keys(keys, first, depth, work);
            multiply(prepared, depth / Dot::kDepth, keys.count, work, [&](int head, int key) {
                return ProductEnds{work.products + head * kSliceWords + key, accumulate || first > 0};
            });
        }
    }

    static void softmax(int keys, float scale, Running* running, const BlockWork& work) {
        for (int first = 0; first < work.heads; first += kMaxSoftmaxRows, running += kMaxSoftmaxRows) {
            const int rows = at_most(work.heads - first, kMaxSoftmaxRows);
            float* const products = work.products + first * kSliceWords;
            Floats lanes[kMaxSoftmaxRows];
            for (int row = 0; row < rows; ++row) {
                float* own = products + row * kSliceWords;
                const uint64_t hidden = work.hidden == nullptr ? 0 : work.hidden[first + row];
                const float factor = hidden == 0 ? scale : scale_and_hide(own, scale, hidden);
                lanes[row] = Softmax::write_logits(own, keys, running[row].max,
                                                   [&](int i) { return load<Floats>(own + i) * factor; });
            }
            const auto shifts = Softmax::raise_maxima(running, lanes, rows);
            for (int row = 0; row < rows; ++row) {
                float* own = products + row * kSliceWords;
                lanes[row] = Softmax::sum_exponentials(own, keys, shifts.origins[row], [&](int i, Floats weights) {
                    constexpr Element kOperand = Dot::kDepth == 2 ? kElement : Element::kFloat;
                    Ops::template write<kOperand>(reinterpret_cast<char*>(own) + i * element_bytes(kOperand), weights);
                });
                work.decays[first + row] = shifts.decays[row];
            }
            Softmax::add_sums(running, shifts, lanes, rows);
        }
    }

    static void weigh_values(const GatheredRows& values, float* totals, BlockWork& work) {
        const int steps = (values.count + Dot::kDepth - 1) / Dot::kDepth;
        for (int first = 0; first < values.width; first += kSliceWords) {
            const int columns = at_most(values.width - first, kSliceWords);
            pack_values(values.addresses, steps, first, columns, work);
            multiply(work.products, steps, columns, work, [&](int head, int column) {
                return TotalEnds{totals + head * values.width + first + column, values.width, work.decays + head};
            });
        }
    }

    static void write(const float* totals, float factor, int width, char* to) {
        Ops::template write_row<kElement>(to, width, [&](int i) { return load<Floats>(totals + i) * factor; });
    }

    static void unpack(const char* row, const PackedRow& format, char* to) {
        for (int first = 0, tile = 0; first < format.latents; first += format.latents_per_scale, ++tile) {
            const float scale = scale_of(row + format.scales_at, tile, format);
            const char* const from = row + format.latents_at + first;
            if (format.element == Element::kInt8) {
                dequantise<Element::kInt8>(from, scale, format.latents_per_scale, to + 2 * first);
            } else {
                dequantise<Element::kFp8>(from, scale, format.latents_per_scale, to + 2 * first);
            }
        }
        __builtin_memcpy(to + 2 * format.latents, row + format.rope_at, 2 * kRopeDim);
    }

private:
    static AA_INLINE float scale_of(const char* scales, int tile, const PackedRow& format) {
        if (format.has_exponents == 0) return load<float>(scales + tile * sizeof(float));
        const uint32_t exponent = load<uint8_t>(scales + tile);
        // The least exponent is subnormal in fp32, and the greatest stands for NaN.
        return bit_cast<float>(exponent << 23 | (exponent == 0 || exponent == 255 ? 1U << 22 : 0));
    }

    template <Element kStored>
    static AA_INLINE void dequantise(const char* from, float scale, int count, char* to) {
        for (int i = 0; i < count; i += kLanes) {
            Ops::template write<kElement>(to + 2 * i, Ops::template read<kStored>(from + i) * scale);
        }
    }

    // Returns the scale that is left to apply.
    static AA_INLINE float scale_and_hide(float* products, float scale, uint64_t hidden) {
        for (int i = 0; i < kSliceWords; i += kLanes) store(products + i, load<Floats>(products + i) * scale);
        for (; hidden != 0; hidden &= hidden - 1) products[__builtin_ctzll(hidden)] = -kInfinity;
        return 1.0F;
    }

    // Dot, as a register tile takes it.
    struct TileDot {
        using Simd = Level;
        using Words = typename Simd::Words;

        static AA_INLINE Floats accumulate(Floats sum, Words row, Words columns) {
            return Dot::accumulate(sum, bit_cast<typename Dot::Operand>(row), bit_cast<typename Dot::Operand>(columns));
        }
    };

    struct ProductEnds {
        float* products;
        bool accumulate;

        AA_INLINE Floats start(int /*row*/, int /*vector*/) const { return Floats{}; }
        AA_INLINE void finish(int row, int vector, Floats sums) const {
            float* to = products + row * kSliceWords + vector * kLanes;
            store(to, accumulate ? sums + load<Floats>(to) : sums);
        }
    };

    struct TotalEnds {
        float* totals;
        int64_t row_stride;
        const float* decays;

        AA_INLINE Floats start(int /*row*/, int /*vector*/) const { return Floats{}; }
        AA_INLINE void finish(int row, int vector, Floats sums) const {
            float* to = totals + row * row_stride + vector * kLanes;
            store(to, Simd::multiply_add(load<Floats>(to), Ops::all(decays[row]), sums));
        }
    };

    static AA_INLINE int at_most(int count, int limit) { return count < limit ? count : limit; }
    static AA_INLINE Floats widen(const char* from) { return Ops::template read<kElement>(from); }

    // Each lane gets a key.
    static AA_INLINE void pack_keys(const GatheredRows& keys, int first, int depth, BlockWork& work) {
        Prefetcher prefetcher = work.prefetcher;
        const bool prefetches = work.heads < kFewHeads;
        for (int key = 0; key < keys.count; key += kLanes) {
            uint32_t* to = work.packed + key;
            for (int at = first; at < first + depth; at += 8) {
                if (prefetches) prefetcher.advance_by<kLanes / 4>();
                to = transpose_operands<Dot>(keys.addresses + key, 2 * at, to, kSliceWords);
            }
        }
        work.prefetcher = prefetcher;
    }

    // Each lane gets an element of the head, of Dot::kDepth neighbouring keys.
    static AA_INLINE void pack_values(const char* const* values, int steps, int first, int columns, BlockWork& work) {
        Prefetcher prefetcher = work.prefetcher;
        const bool prefetches = work.heads < kFewHeads;
        uint32_t* to = work.packed;
        for (int step = 0; step < steps; ++step, values += Dot::kDepth, to += kSliceWords) {
            if (prefetches) prefetcher.advance_by<2 * Dot::kDepth>();
            const char* const low = values[0] + 2 * first;
            const char* const high = values[Dot::kDepth - 1] + 2 * first;
            AA_UNROLL
            for (int i = 0; i < kSliceWords; i += kLanes) {
                if (i >= columns) break;
                if constexpr (Dot::kDepth == 2) {
                    store(to + i, Simd::load_halves(low + 2 * i) | (Simd::load_halves(high + 2 * i) << 16));
                } else {
                    store(to + i, widen(low + 2 * i));
                }
            }
        }
        work.prefetcher = prefetcher;
    }

    // Spreads the next block's lines over most of this block's steps. In a burst they would wait for memory.
    static AA_INLINE int pace(const BlockWork& work) {
        const int tiles = (work.heads + kTileRows - 1) / kTileRows * kSliceWords / (Simd::kTileVectors * kLanes);
        const int steps = (work.value_is_key ? 2 * tiles - 1 : tiles) / Dot::kDepth;
        return 1 << (31 - __builtin_clz(steps | 1));
    }

    // Every head's row with the packed slice.
    template <class EndsAt>
    static AA_INLINE void multiply(const void* rows, int steps, int columns, BlockWork& work, EndsAt ends_at) {
        const PacedPrefetcher paced{&work.prefetcher, pace(work)};
        // In tiles of nearly equal height. A last tile of one row would wait for its own sums.
        for (int head = 0, tiles = (work.heads + kTileRows - 1) / kTileRows; tiles > 0; --tiles) {
            const int heads = (work.heads - head) / tiles;
            for (int column = 0; column < columns; column += Simd::kTileVectors * kLanes) {
                const TileOperands operands{static_cast<const uint32_t*>(rows) + head * kSliceWords, kSliceWords,
                                            work.packed + column, kSliceWords, steps};
                multiply_up_to<TileDot, kTileRows>(heads, (columns - column + kLanes - 1) / kLanes, operands,
                                                   ends_at(head, column), paced);
            }
            head += heads;
        }
    }
};

template <class Dot, class Simd>
constexpr BlockKernels kBlockKernelsOf = {Block<Dot, Simd>::prepare_queries, Block<Dot, Simd>::multiply_keys,
                                          Block<Dot, Simd>::softmax,         Block<Dot, Simd>::weigh_values,
                                          Block<Dot, Simd>::write,           Block<Dot, Simd>::unpack};

}  // namespace aa::cpu
