// The online softmax over one block of keys.
#pragma once

#include "op_cpu/int8_flash_attention/candidate_kernels.h"
#include "op_cpu/int8_flash_attention/value_kernels.h"
#include "op_cpu/simd/floats.h"

namespace aa::cpu {

constexpr int kMaxSoftmaxRows = 16;

// A few queries of one key head. Arrays with an entry for each query and key have rows kBlockKeys apart.
struct SoftmaxTile {
    int rows;
    int visible[kMaxSoftmaxRows];  // The keys of a row from this one on do not count.
    int keys;                      // Probabilities are written up to this key, which no row sees beyond.
    const int32_t* products;
    const float* masks;  // Null without a mask.
    const float* query_scales;
    const float* key_scales;
    Running* running;
    float* work;
};

struct SoftmaxKernels {
    // Converts a row of a mask to additive fp32. May write to the end of the last vector.
    void (*read_mask)(Element element, const char* from, int count, float* to);
    // How many entries remain once those at the end that are at most `floor` are dropped.
    int (*trim_mask)(const float* mask, int count, float floor);
    // probs="block". Brings the rows' totals to the new maximum, and writes what Weighing needs.
    void (*quantize)(const SoftmaxTile& tile, const float* value_scales, int head_dim, float* totals, uint8_t* probs,
                     float* steps);
    // probs="global".
    void (*nominate)(const SoftmaxTile& tile, const int32_t* positions, Shortlist* candidates);
};

// Each pass covers all rows before the next begins, so that one row's reductions overlap the work of another.
template <class Simd>
struct Softmax {
    using Ops = FloatOps<Simd>;
    using Floats = typename Simd::Floats;
    using Ints = typename Simd::Ints;

    static constexpr int kLanes = Simd::kLanes;

    static void read_mask(Element element, const char* from, int count, float* to) {
        if (element == Element::kFloat) read_mask_as<Element::kFloat>(from, count, to);
        if (element == Element::kHalf) read_mask_as<Element::kHalf>(from, count, to);
        if (element == Element::kBf16) read_mask_as<Element::kBf16>(from, count, to);
        if (element == Element::kBool) read_mask_as<Element::kBool>(from, count, to);
    }

    static int trim_mask(const float* mask, int count, float floor) {
        while (count > 0) {
            const int first = (count - 1) / kLanes * kLanes;
            const Floats entries = Ops::first_or(load<Floats>(mask + first), count - first, floor);
            // NaN must be kept.
            if (Simd::any(Simd::greater(entries <= floor ? Ints{} : Ints{} + 1, Ints{}))) break;
            count = first;
        }
        return count;
    }

    static void quantize(const SoftmaxTile& tile, const float* value_scales, int head_dim, float* totals,
                         uint8_t* probs, float* steps) {
        float decays[kMaxSoftmaxRows];
        float factors[kMaxSoftmaxRows];
        find_logits(tile, decays);
        for (int row = 0; row < tile.rows; ++row) {
            float* work = tile.work + row * kBlockKeys;
            Floats largest = {};
            add_exponentials(tile, row, decays[row], [&](int i, Floats exponentials) {
                // The scale of a key that is not seen may be NaN.
                const Floats weights = exponentials != 0.0F ? exponentials * load<Floats>(value_scales + i) : Floats{};
                largest = Ops::max_magnitude(largest, weights);
                store(work + i, weights);
            });
            constexpr float kLeast = 0x1p-120F;  // Keeps the factor finite.
            const float top = Ops::template across<Ops::max_magnitude>(largest)[0];
            const float bounded = top < kLeast ? kLeast : top;
            factors[row] = 127.0F / bounded;
            steps[row] = top == 0.0F ? 0.0F : bounded / 127.0F;
        }
        const int keys = tile.keys;
        for (int row = 0; row < tile.rows; ++row, probs += kBlockKeys, totals += head_dim) {
            const float* work = tile.work + row * kBlockKeys;
            const int visible = tile.visible[row];
            int i = 0;
            for (; i < visible; i += kLanes) {
                Simd::store_bytes(probs + i, Simd::round(load<Floats>(work + i) * factors[row]));
            }
            for (; i < keys; i += kLanes) Simd::store_bytes(probs + i, Ints{});
            for (i = 0; i < head_dim; i += kLanes) store(totals + i, load<Floats>(totals + i) * decays[row]);
        }
    }

    static void nominate(const SoftmaxTile& tile, const int32_t* positions, Shortlist* candidates) {
        float decays[kMaxSoftmaxRows];
        find_logits(tile, decays);
        for (int row = 0; row < tile.rows; ++row) add_exponentials(tile, row, decays[row], [](int, Floats) {});
        for (int row = 0; row < tile.rows; ++row) {
            if (tile.visible[row] == 0) continue;
            CandidateList<Simd>::admit(candidates[row], tile.running[row], tile.work + row * kBlockKeys, positions,
                                       tile.visible[row]);
        }
    }

private:
    template <Element kElement>
    static AA_INLINE void read_mask_as(const char* from, int count, float* to) {
        constexpr int kBytes = element_bytes(kElement);
        int i = 0;
        for (; i + kLanes <= count; i += kLanes) store(to + i, Ops::template read<kElement>(from + i * kBytes));
        if (i < count) store(to + i, Ops::template read_first<kElement>(from + i * kBytes, count - i));
    }

    // A row that has seen no key has no maximum to subtract.
    static AA_INLINE float origin(float max) { return max == -kInfinity ? 0.0F : max; }

    // Writes the logits to `work`, raises the rows' maxima and gives the factors by which their past shrinks.
    static AA_INLINE void find_logits(const SoftmaxTile& tile, float* decays) {
        for (int row = 0; row < tile.rows; ++row) {
            const Floats largest = tile.masks == nullptr ? row_logits<false>(tile, row) : row_logits<true>(tile, row);
            const float before = tile.running[row].max;
            const float max = Ops::template across<Simd::max>(Simd::max(largest, Ops::all(before)))[0];
            tile.running[row].max = max;
            decays[row] = Ops::exp(Ops::all(before - origin(max)))[0];
        }
    }

    template <bool kMasked>
    static AA_INLINE Floats row_logits(const SoftmaxTile& tile, int row) {
        const int32_t* products = tile.products + row * kBlockKeys;
        const float* mask = kMasked ? tile.masks + row * kBlockKeys : nullptr;
        const float* key_scales = tile.key_scales;
        float* work = tile.work + row * kBlockKeys;
        const float query_scale = tile.query_scales[row];
        const int visible = tile.visible[row];
        const auto logits_at = [&](int i) {
            const Floats logits =
                Ops::from_ints(load<Ints>(products + i)) * (load<Floats>(key_scales + i) * query_scale);
            if constexpr (kMasked) {
                const auto added = load<Floats>(mask + i);
                return added == -kInfinity ? added : logits + added;
            }
            return logits;
        };
        Floats largest = Ops::all(-kInfinity);
        const auto keep = [&](int i, Floats logits) {
            store(work + i, logits);
            largest = Simd::max(logits, largest);
        };
        int i = 0;
        for (; i + kLanes <= visible; i += kLanes) keep(i, logits_at(i));
        if (i < visible) keep(i, Ops::first_or(logits_at(i), visible - i, -kInfinity));
        return largest;
    }

    template <class Use>
    static AA_INLINE void add_exponentials(const SoftmaxTile& tile, int row, float decay, Use use) {
        Running& running = tile.running[row];
        const float* logits = tile.work + row * kBlockKeys;
        const float max = origin(running.max);
        const int visible = tile.visible[row];
        Floats sum = {};
        for (int i = 0; i < visible; i += kLanes) {
            const Floats exponentials = Ops::exp(load<Floats>(logits + i) - max);
            sum += exponentials;
            use(i, exponentials);
        }
        running.sum = running.sum * decay + Ops::template across<Ops::add>(sum)[0];
    }
};

template <class Simd>
constexpr SoftmaxKernels kSoftmaxKernelsOf = {Softmax<Simd>::read_mask, Softmax<Simd>::trim_mask,
                                              Softmax<Simd>::quantize, Softmax<Simd>::nominate};

}  // namespace aa::cpu
