// The product of quantised probabilities with values, and the output.
#pragma once

#include "op_cpu/common/product_kernels.h"
#include "op_cpu/simd/floats.h"

namespace aa::cpu {

// Probabilities are quantised in blocks of this many keys.
constexpr int kBlockKeys = 256;

// Rows of probabilities, and the rows of fp32 totals that their weighted values are added to.
struct Weighing {
    const uint8_t* probs;  // kBlockKeys apart, and zero up to the next multiple of four keys.
    const float* steps;    // What a probability of 1 is worth in each row.
    float* totals;         // head_dim apart.
    int rows;
};

struct ValueKernels {
    // Takes a word for every four keys and each element of a head.
    void (*pack)(const Columns& values, uint32_t* packed, Prefetcher& prefetcher);
    void (*weigh)(const Weighing& weighing, const uint32_t* packed, int keys, int head_dim);
    void (*write)(const float* totals, float factor, int head_dim, Element element, char* to);
};

template <class Simd>
struct Values {
    using Ops = FloatOps<Simd>;
    using Floats = typename Simd::Floats;
    using Ints = typename Simd::Ints;

    static void pack(const Columns& values, uint32_t* packed, Prefetcher& shared_prefetcher) {
        const Columns own = values;
        Prefetcher prefetcher = shared_prefetcher;
        for (int key = 0; key < own.count; key += 4) {
            const char* const* first = own.addresses + key;
            const char* const four[4] = {first[0], first[1], first[2], first[3]};
            int at = 0;
            for (; at + 64 <= own.depth; at += 64, packed += 64) {
                prefetcher.advance_by<4>();
                AA_UNROLL
                for (int part = 0; part < 64; part += 16) Simd::interleave(four, own.offset + at + part, packed + part);
            }
            for (; at < own.depth; at += 16, packed += 16) {
                prefetcher.advance<1>();
                Simd::interleave(four, own.offset + at, packed);
            }
        }
        shared_prefetcher = prefetcher;
    }

    static void weigh(const Weighing& weighing, const uint32_t* packed, int keys, int head_dim) {
        for (int at = 0; at < head_dim; at += Simd::kTileVectors * Simd::kLanes) {
            for (int row = 0; row < weighing.rows; row += Simd::kTileRows) {
                const TileOperands operands{weighing.probs + row * kBlockKeys, kBlockKeys / 4, packed + at, head_dim,
                                            (keys + 3) / 4};
                const Ends ends{weighing.steps + row, weighing.totals + row * head_dim + at, head_dim};
                multiply_up_to<ProbabilityDot<Simd>>(weighing.rows - row, (head_dim - at) / Simd::kLanes, operands,
                                                     ends);
            }
        }
    }

    static void write(const float* totals, float factor, int head_dim, Element element, char* to) {
        Ops::write_row(element, to, head_dim, [&](int i) { return load<Floats>(totals + i) * factor; });
    }

private:
    struct Ends {
        const float* steps;
        float* totals;
        int64_t row_stride;

        AA_INLINE Ints start(int /*row*/, int /*vector*/) const { return Ints{}; }
        AA_INLINE void finish(int row, int vector, Ints sums) const {
            float* to = totals + row * row_stride + vector * Simd::kLanes;
            store(to, Simd::multiply_add(Ops::from_ints(sums), Ops::all(steps[row]), load<Floats>(to)));
        }
    };
};

template <class Simd>
constexpr ValueKernels kValueKernelsOf = {Values<Simd>::pack, Values<Simd>::weigh, Values<Simd>::write};

}  // namespace aa::cpu
