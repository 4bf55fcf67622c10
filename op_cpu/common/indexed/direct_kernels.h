// 16-bit attention for the few heads of one row, on keys and values where they lie.
//
// Lanes run along the head, so nothing is packed or transposed. The price is a sum across the lanes for each logit.
#pragma once

#include "op_cpu/common/online_softmax.h"
#include "op_cpu/common/prefetch.h"

namespace aa::cpu {

// With more heads, packing the keys is cheaper than widening them for each register tile.
constexpr int kMaxDirectHeads = 8;
constexpr int kDirectKeys = 256;
// How far the prefetches run ahead of the first product.
constexpr int kDirectKeysAhead = 16;

struct DirectBlock {
    const char* const* keys;  // Valid for kDirectKeysAhead + 4 entries past `count`, as are the values.
    const char* const* values;
    const int32_t* next_picks;  // Only prefetched: rows that take turns read more lists than the hardware follows.
    int count;                  // 1..kDirectKeys
    int width;
    int heads;
    float scale;
    const float* queries;  // [head][width]
    float* weights;        // [head][kDirectKeys], for the kernel's own use.
    Running* running;
    float* totals;  // [head][width]
};

struct DirectKernels {
    void (*widen)(const char* from, int count, float* to);
    void (*attend)(const DirectBlock& block);
};

template <class Simd, Element kElement>
struct Direct {
    using Ops = FloatOps<Simd>;
    using Softmax = OnlineSoftmax<Simd>;
    using Floats = typename Simd::Floats;

    static constexpr int kLanes = Simd::kLanes;
    // A head takes four sums and an operand.
    static constexpr int kTileHeads = Simd::kRegisters == 32 ? 4 : 3;
    static_assert(kMaxDirectHeads <= kMaxSoftmaxRows && kDirectKeys % (Softmax::kGroup * kLanes) == 0);

    static void widen(const char* from, int count, float* to) {
        for (int i = 0; i < count; i += kLanes) store(to + i, read(from, i));
    }

    static void attend(const DirectBlock& block) {
        for (int key = 0; key < kDirectKeysAhead; ++key) prefetch_row(block.keys[key], 2 * block.width);
        // In runs whose keys are still in L1 for the second tile of heads.
        const int run = block.heads > kTileHeads ? kDirectKeysAhead : kDirectKeys;
        for (int key = 0; key < block.count; key += run) {
            const int end = key + run < block.count ? key + run : block.count;
            for_each_tile(block.heads, [&](int head, auto tile) __attribute__((always_inline)) {
                multiply_keys<decltype(tile)::kHeads>(block, head, key, end);
            });
        }
        const auto shifts = softmax(block);
        for_each_tile(block.heads, [&](int head, auto tile) __attribute__((always_inline)) {
            constexpr int kHeads = decltype(tile)::kHeads;
            int at = 0;
            for (; at + 4 * kLanes <= block.width; at += 4 * kLanes) weigh<kHeads, 4>(block, head, at, shifts.decays);
            for (; at < block.width; at += kLanes) weigh<kHeads, 1>(block, head, at, shifts.decays);
        });
    }

private:
    template <int kCount>
    struct Tile {
        static constexpr int kHeads = kCount;
    };

    // A last tile of one head would wait for its own sums, so the one before leaves it a second.
    template <int kHeads = kTileHeads, class Visit>
    static AA_INLINE void for_each_tile(int heads, Visit visit, int head = 0) {
        for (; heads - head >= kHeads && (kHeads <= 2 || heads - head != kHeads + 1); head += kHeads) {
            visit(head, Tile<kHeads>{});
        }
        if constexpr (kHeads > 1) {
            if (head < heads) for_each_tile<kHeads - 1>(heads, visit, head);
        }
    }

    static AA_INLINE Floats read(const char* row, int64_t at) { return Ops::template read<kElement>(row + 2 * at); }

    // Four keys at a time. The first tile of heads also fetches later keys, and these keys' values.
    template <int kHeads>
    static __attribute__((noinline)) void multiply_keys(const DirectBlock& shared_block, int first_head, int64_t key,
                                                        int64_t end) {
        const DirectBlock block = shared_block;  // A copy, which the stores cannot alias.
        const int64_t width = block.width;
        const float* const queries = block.queries + first_head * width;
        float* const products = block.weights + first_head * kDirectKeys;
        for (; key < end; key += 4) {
            __builtin_prefetch(block.next_picks + key, 0, 2);
            for (int64_t at = 0; first_head == 0 && at < 2 * width; at += 2 * Prefetcher::kLineBytes) {
                AA_UNROLL
                for (int i = 0; i < 4; ++i) {
                    prefetch_two_lines(block.keys[key + kDirectKeysAhead + i] + at);
                    prefetch_two_lines(block.values[key + i] + at);
                }
            }
            Floats sums[kHeads][4] = {};
            int64_t at = 0;
            do {
                Floats heads[kHeads];
                AA_UNROLL
                for (int h = 0; h < kHeads; ++h) heads[h] = load<Floats>(queries + h * width + at);
                AA_UNROLL
                for (int i = 0; i < 4; ++i) {
                    const Floats elements = read(block.keys[key + i], at);
                    AA_UNROLL
                    for (int h = 0; h < kHeads; ++h) sums[h][i] = Simd::multiply_add(heads[h], elements, sums[h][i]);
                }
            } while ((at += kLanes) < width);
            AA_UNROLL
            for (int h = 0; h < kHeads; ++h) Simd::store_totals(products + h * kDirectKeys + key, sums[h]);
        }
    }

    static AA_INLINE void prefetch_two_lines(const char* from) { prefetch_row(from, 2 * Prefetcher::kLineBytes); }

    static AA_INLINE typename Softmax::Shifts softmax(const DirectBlock& block) {
        const float scale = block.scale;
        Floats lanes[kMaxDirectHeads];
        for (int head = 0; head < block.heads; ++head) {
            float* own = block.weights + head * kDirectKeys;
            lanes[head] = Softmax::write_logits(own, block.count, block.running[head].max,
                                                [&](int i) { return load<Floats>(own + i) * scale; });
        }
        const auto shifts = Softmax::raise_maxima(block.running, lanes, block.heads);
        for (int head = 0; head < block.heads; ++head) {
            float* own = block.weights + head * kDirectKeys;
            lanes[head] = Softmax::sum_exponentials(own, block.count, shifts.origins[head],
                                                    [&](int i, Floats weights) { store(own + i, weights); });
        }
        Softmax::add_sums(block.running, shifts, lanes, block.heads);
        return shifts;
    }

    template <int kHeads, int kVectors>
    static __attribute__((noinline)) void weigh(const DirectBlock& block, int first_head, int64_t at,
                                                const float* decays) {
        const float* const weights = block.weights + first_head * kDirectKeys;
        Floats sums[kHeads][kVectors] = {};
        int64_t key = 0;
        do {
            Floats repeated[kHeads];
            AA_UNROLL
            for (int h = 0; h < kHeads; ++h) repeated[h] = Ops::all(weights[h * kDirectKeys + key]);
            const char* const row = block.values[key] + 2 * at;
            AA_UNROLL
            for (int v = 0; v < kVectors; ++v) {
                const Floats value = read(row, v * kLanes);
                AA_UNROLL
                for (int h = 0; h < kHeads; ++h) sums[h][v] = Simd::multiply_add(repeated[h], value, sums[h][v]);
            }
        } while (++key < block.count);
        AA_UNROLL
        for (int h = 0; h < kHeads; ++h) {
            float* const to = block.totals + (first_head + h) * block.width + at;
            const Floats decay = Ops::all(decays[first_head + h]);
            AA_UNROLL
            for (int v = 0; v < kVectors; ++v) {
                store(to + v * kLanes, Simd::multiply_add(load<Floats>(to + v * kLanes), decay, sums[h][v]));
            }
        }
    }
};

template <class Simd, Element kElement>
constexpr DirectKernels kDirectKernelsOf = {Direct<Simd, kElement>::widen, Direct<Simd, kElement>::attend};

}  // namespace aa::cpu
