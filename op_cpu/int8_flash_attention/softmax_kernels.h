// The online softmax over one block of keys.
#pragma once

#include "op_cpu/common/online_softmax.h"
#include "op_cpu/int8_flash_attention/shortlist_kernels.h"
#include "op_cpu/int8_flash_attention/value_kernels.h"
#include "op_cpu/simd/floats.h"

namespace aa::cpu {

// A few queries of one key head. Arrays with an entry for each query and key have rows kBlockKeys apart.
struct SoftmaxTile {
    int rows;
    int keys;                             // Probabilities are written up to this key, which no row sees beyond.
    int visible[kMaxSoftmaxRows];         // The keys of a row from this one on do not count.
    const float* masks[kMaxSoftmaxRows];  // Null where there is nothing to add.
    int32_t* products;                    // Logits and then weights take their place, which keeps L1 for the keys.
    const float* query_scales;
    const float* key_scales;
    Running* running;

    AA_INLINE float* work(int row) const { return reinterpret_cast<float*>(products + row * kBlockKeys); }
};

struct SoftmaxKernels {
    // probs="block". Brings the rows' totals to the new maximum, and writes what Weighing needs.
    void (*quantize)(const SoftmaxTile& tile, const float* value_scales, int head_dim, float* totals, uint8_t* probs,
                     float* steps);
    // probs="global".
    void (*nominate)(const SoftmaxTile& tile, const int32_t* positions, Shortlist* shortlists);
};

template <class Simd>
struct Softmax {
    using Ops = FloatOps<Simd>;
    using Online = OnlineSoftmax<Simd>;
    using Shifts = typename Online::Shifts;
    using Floats = typename Simd::Floats;
    using Ints = typename Simd::Ints;

    static constexpr int kLanes = Simd::kLanes;
    static constexpr int kGroup = Online::kGroup;
    static_assert(kBlockKeys % (kGroup * kLanes) == 0);

    static void quantize(const SoftmaxTile& tile, const float* value_scales, int head_dim, float* totals,
                         uint8_t* probs, float* steps) {
        const int rows = tile.rows;
        const Shifts shifts = find_logits(tile);
        Floats sums[kMaxSoftmaxRows];
        Floats tops[kMaxSoftmaxRows];
        for (int row = 0; row < rows; ++row) {
            float* work = tile.work(row);
            Floats top = {};
            for (int i = 0; i < head_dim; i += kMaxLanes) __builtin_prefetch(totals + row * head_dim + i, 1);
            sums[row] =
                Online::sum_exponentials(work, tile.visible[row], shifts.origins[row], [&](int i, Floats exponentials) {
                    // The scale of a key that is not seen may be NaN.
                    const Floats weights =
                        exponentials != 0.0F ? exponentials * load<Floats>(value_scales + i) : Floats{};
                    top = Ops::max_magnitude(top, weights);
                    store(work + i, weights);
                });
            tops[row] = top;
        }
        Online::add_sums(tile.running, shifts, sums, tile.rows);

        float factors[kMaxSoftmaxRows];
        for (int row = 0; row < rows; ++row) {
            constexpr float kLeast = 0x1p-118F;  // Keeps the factor finite and the step a normal number.
            const float top = Ops::template across<Ops::max_magnitude>(tops[row])[0];
            const float bounded = top < kLeast ? kLeast : top;
            factors[row] = 127.0F / bounded;
            steps[row] = bounded / 127.0F;
        }
        const int keys = tile.keys;
        for (int row = 0; row < rows; ++row, probs += kBlockKeys, totals += head_dim) {
            const float* work = tile.work(row);
            const int visible = tile.visible[row];
            int i = 0;
            for (; i < visible; i += kGroup * kLanes) {
                Ints rounded[kGroup];
                AA_UNROLL
                for (int v = 0; v < kGroup; ++v)
                    rounded[v] = Simd::round(load<Floats>(work + i + v * kLanes) * factors[row]);
                Simd::store_probs(probs + i, rounded);
            }
            for (; i < keys; i += kGroup * kLanes) store(probs + i, Ints{});
            for (i = 0; i < head_dim; i += kLanes) store(totals + i, load<Floats>(totals + i) * shifts.decays[row]);
        }
    }

    static void nominate(const SoftmaxTile& tile, const int32_t* positions, Shortlist* shortlists) {
        const Shifts shifts = find_logits(tile);
        Floats sums[kMaxSoftmaxRows];
        for (int row = 0; row < tile.rows; ++row) {
            shortlists[row].prefetch_end();
            sums[row] =
                Online::sum_exponentials(tile.work(row), tile.visible[row], shifts.origins[row], [](int, Floats) {});
        }
        Online::add_sums(tile.running, shifts, sums, tile.rows);
        for (int row = 0; row < tile.rows; ++row) {
            if (tile.visible[row] == 0) continue;
            Shortlisting<Simd>::admit(shortlists[row], tile.running[row], tile.work(row), positions, tile.visible[row]);
        }
    }

private:
    // Writes the logits to `work`, and raises the rows' maxima.
    static AA_INLINE Shifts find_logits(const SoftmaxTile& tile) {
        const int rows = tile.rows;
        Floats largest[kMaxSoftmaxRows];
        for (int row = 0; row < rows; ++row) {
            largest[row] = tile.masks[row] == nullptr ? row_logits<false>(tile, row) : row_logits<true>(tile, row);
        }
        return Online::raise_maxima(tile.running, largest, rows);
    }

    template <bool kMasked>
    static AA_INLINE Floats row_logits(const SoftmaxTile& tile, int row) {
        const int32_t* products = tile.products + row * kBlockKeys;
        const float* mask = tile.masks[row];
        const float* key_scales = tile.key_scales;
        const float query_scale = tile.query_scales[row];
        return Online::write_logits(tile.work(row), tile.visible[row], tile.running[row].max, [&](int i) {
            const Floats logits =
                Ops::from_ints(load<Ints>(products + i)) * (load<Floats>(key_scales + i) * query_scale);
            if constexpr (!kMasked) return logits;
            const auto added = load<Floats>(mask + i);
            return added == -kInfinity ? added : logits + added;
        });
    }
};

template <class Simd>
constexpr SoftmaxKernels kSoftmaxKernelsOf = {Softmax<Simd>::quantize, Softmax<Simd>::nominate};

}  // namespace aa::cpu
