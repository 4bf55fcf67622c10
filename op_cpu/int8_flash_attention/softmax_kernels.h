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
    bool has_float_products;
    const float* query_scales;
    const float* key_scales;
    const float* value_scales;
    Running* running;

    AA_INLINE float* work(int row) const { return reinterpret_cast<float*>(products + row * kBlockKeys); }
};

// A key that outweighs the rest of its block, as a sink does. It is added in float, so that the rest get all 15 bits.
struct Leader {
    static constexpr int kNone = -1;

    int key;
    float weight;
};

// A row of weights in 0..32767, what one of those is worth, and a leader, for each query.
struct QuantizedRows {
    int16_t* probs;
    float* steps;
    Leader* leaders;

    AA_INLINE QuantizedRows from(int row) const { return {probs + row * kBlockKeys, steps + row, leaders + row}; }
};

// Added before rounding. Many equal weights under half a step would otherwise all vanish.
struct Dither {
    alignas(64) float offsets[kBlockKeys] = {};

    constexpr Dither() {
        constexpr int kGoldenStep = 157;  // Any run of keys gets evenly spread offsets.
        for (int key = 0; key < kBlockKeys; ++key) {
            offsets[key] = (static_cast<float>(key * kGoldenStep % kBlockKeys) + 0.5F) / kBlockKeys * 0.98F - 0.49F;
        }
    }
};

struct SoftmaxKernels {
    // Makes a scale that is no use spoil its key's logit, and so just the rows that see the key.
    void (*vet_scales)(float* key_scales, float* value_scales, int keys);
    // probs="block". Brings the rows' totals to the new maximum, and writes what Weighing needs.
    void (*quantize)(const SoftmaxTile& tile, int head_dim, float* totals, const QuantizedRows& result);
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

    static void vet_scales(float* key_scales, float* value_scales, int keys) {
        for (int i = 0; i < keys || i % (kGroup * kLanes) != 0; i += kLanes) {
            const Floats of_key = Ops::first_or(load<Floats>(key_scales + i), keys - i, 0.0F);
            const Floats of_value = Ops::first_or(load<Floats>(value_scales + i), keys - i, 0.0F);
            const Ints is_sound = (of_value >= 0.0F) & (of_value < kInfinity);
            store(key_scales + i, is_sound ? of_key + of_key * 0.0F : Ops::all(__builtin_nanf("")));
            // Weights are ordered by their bits, so -0 must lose its sign.
            store(value_scales + i, bit_cast<Ints>(of_value) & is_sound & 0x7fffffff);
        }
    }

    static void quantize(const SoftmaxTile& tile, int head_dim, float* totals, const QuantizedRows& result) {
        const int rows = tile.rows;
        const float* value_scales = tile.value_scales;
        const Shifts shifts = find_logits(tile);
        Floats sums[kMaxSoftmaxRows];
        Floats tops[kMaxSoftmaxRows];
        Floats masses[kMaxSoftmaxRows];
        for (int row = 0; row < rows; ++row) {
            float* work = tile.work(row);
            Floats top = {};
            Floats mass = {};
            for (int i = 0; i < head_dim; i += kMaxLanes) __builtin_prefetch(totals + row * head_dim + i, 1);
            sums[row] =
                Online::sum_exponentials(work, tile.visible[row], shifts.origins[row], [&](int i, Floats exponentials) {
                    const Floats weights = exponentials * load<Floats>(value_scales + i);
                    top = Ops::max_magnitude(top, weights);
                    mass += weights;
                    store(work + i, weights);
                });
            tops[row] = top;
            masses[row] = mass;
        }
        Online::add_sums(tile.running, shifts, sums, tile.rows);

        float factors[kMaxSoftmaxRows];
        for (int row = 0; row < rows; ++row) {
            constexpr float kLevels = 32767.0F;
            constexpr float kLeast = 0x1p-110F;  // Keeps the factor finite and the step a normal number.
            float top = Ops::template across<Ops::max_magnitude>(tops[row])[0];
            Leader& leader = result.leaders[row] = {Leader::kNone, top};
            if (top > 0.51F * Ops::template across<Ops::add>(masses[row])[0]) {
                top = take_out(leader, tile.work(row), tile.visible[row]);
            }
            const float bounded = top < kLeast ? kLeast : top;
            factors[row] = kLevels / bounded;
            result.steps[row] = bounded / kLevels;
        }
        const int keys = tile.keys;
        int16_t* probs = result.probs;
        for (int row = 0; row < rows; ++row, probs += kBlockKeys, totals += head_dim) {
            const float* work = tile.work(row);
            const Floats factor = Ops::all(factors[row]);
            const auto rounded = [&](int i) {
                return Simd::round(
                    Simd::multiply_add(load<Floats>(work + i), factor, load<Floats>(kDither.offsets + i)));
            };
            const int visible = tile.visible[row];
            int i = 0;
            for (; i < visible; i += 2 * kLanes) Simd::store_probs(probs + i, rounded(i), rounded(i + kLanes));
            for (; i < keys; i += 2 * kLanes) store(probs + i, Ints{});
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
    static constexpr Dither kDither{};

    // Finds the leader's key by its weight, and makes that 0. Returns the largest weight that is left.
    static AA_INLINE float take_out(Leader& leader, float* weights, int visible) {
        Floats top = {};
        Floats key = {};
        for (int i = 0; i < visible; i += kLanes) {
            const auto each = load<Floats>(weights + i);
            top = Ops::max_magnitude(top, each == leader.weight ? Floats{} : each);
            key = each == leader.weight ? Ops::from_ints(Ops::lane_indices() + i) : key;
        }
        leader.key = static_cast<int>(Ops::template across<Ops::max_magnitude>(key)[0]);
        weights[leader.key] = 0.0F;
        return Ops::template across<Ops::max_magnitude>(top)[0];
    }

    // Writes the logits to `work`, and raises the rows' maxima.
    static AA_INLINE Shifts find_logits(const SoftmaxTile& tile) {
        const int rows = tile.rows;
        Floats largest[kMaxSoftmaxRows];
        for (int row = 0; row < rows; ++row) {
            const bool is_masked = tile.masks[row] != nullptr;
            if (tile.has_float_products) {
                largest[row] = is_masked ? row_logits<Floats, true>(tile, row) : row_logits<Floats, false>(tile, row);
            } else {
                largest[row] = is_masked ? row_logits<Ints, true>(tile, row) : row_logits<Ints, false>(tile, row);
            }
        }
        return Online::raise_maxima(tile.running, largest, rows);
    }

    template <class Products, bool kMasked>
    static AA_INLINE Floats row_logits(const SoftmaxTile& tile, int row) {
        const int32_t* products = tile.products + row * kBlockKeys;
        const float* mask = tile.masks[row];
        const float* key_scales = tile.key_scales;
        const float query_scale = tile.query_scales[row];
        return Online::write_logits(tile.work(row), tile.visible[row], tile.running[row].max, [&](int i) {
            const Floats logits = __builtin_convertvector(load<Products>(products + i), Floats) *
                                  (load<Floats>(key_scales + i) * query_scale);
            if constexpr (!kMasked) return logits;
            const auto added = load<Floats>(mask + i);
            // The lowest float hides a NaN as -inf does.
            return added < -0x1p100F ? added : logits + added;
        });
    }
};

template <class Simd>
constexpr SoftmaxKernels kSoftmaxKernelsOf = {Softmax<Simd>::vet_scales, Softmax<Simd>::quantize,
                                              Softmax<Simd>::nominate};

}  // namespace aa::cpu
