// The keys that probs="global" may still give a weight.
//
// round(127 p) is 0 unless p >= 1/254, and a key's share of the running sum only falls as keys are added. So a row
// need remember only the keys above that share, of which there are at most 254, and the keys are read just once.
#pragma once

#include "op_cpu/common/online_softmax.h"
#include "op_cpu/int8_flash_attention/value_kernels.h"
#include "op_cpu/simd/floats.h"

namespace aa::cpu {

struct alignas(64) Shortlist {
    // The bar is a little under 1/254, to allow for rounding.
    static constexpr float kBar = 1.0F / 255;
    static constexpr int kPruneAbove = kBlockKeys + kMaxLanes;

    float logits[kPruneAbove + 2 * kMaxLanes];
    int32_t positions[kPruneAbove + 2 * kMaxLanes];
    int count;

    // Where the next keys will go.
    AA_INLINE void prefetch_end() const {
        AA_UNROLL
        for (int i = 0; i < 3 * kMaxLanes; i += kMaxLanes) {
            __builtin_prefetch(logits + count + i, 1);
            __builtin_prefetch(positions + count + i, 1);
        }
    }
};

struct ShortlistKernels {
    // `running` already counts the keys offered. Their arrays may be read to the end of the last vector.
    void (*admit)(Shortlist& kept, Running running, const float* logits, const int32_t* positions, int count);
    // Leaves only the keys with a weight, and writes the weights, followed by zeros.
    void (*settle)(Shortlist& kept, Running running, int16_t* probs);
};

template <class Simd>
struct Shortlisting {
    using Ops = FloatOps<Simd>;
    using Floats = typename Simd::Floats;
    using Ints = typename Simd::Ints;

    static constexpr int kLanes = Simd::kLanes;

    static void admit(Shortlist& kept, Running running, const float* logits, const int32_t* positions, int count) {
        const Floats bar = Ops::all(__builtin_logf(running.sum * Shortlist::kBar));
        int size = kept.count;
        for (int i = 0; i < count; i += kLanes) {
            size = append(kept, size, logits + i, positions + i, count - i, running.max, bar);
            if (size <= Shortlist::kPruneAbove) continue;
            const int before = size;
            size = 0;
            for (int j = 0; j < before; j += kLanes) {
                size = append(kept, size, kept.logits + j, kept.positions + j, before - j, running.max, bar);
            }
        }
        kept.count = size;
    }

    static void settle(Shortlist& kept, Running running, int16_t* probs) {
        int32_t weights[Shortlist::kPruneAbove + kMaxLanes];
        const Floats factor = Ops::all(127.0F / running.sum);
        int size = 0;
        for (int i = 0; i < kept.count; i += kLanes) {
            const Floats logits = Ops::first_or(load<Floats>(kept.logits + i), kept.count - i, -kInfinity);
            const Ints rounded =
                __builtin_convertvector(Ops::exp(logits - running.max) * factor + Ops::kUnderHalf, Ints);
            const auto chosen = Simd::greater(rounded, Ints{});
            Simd::store_chosen(weights + size, rounded, chosen);
            size += Simd::store_chosen(kept.positions + size, load<Ints>(kept.positions + i), chosen);
        }
        store(weights + size, Ints{});
        for (int i = 0; i < size; i += kLanes) Simd::store_halves(probs + i, load<typename Simd::Words>(weights + i));
        kept.count = size;
    }

private:
    static AA_INLINE int append(Shortlist& kept, int size, const float* logits, const int32_t* positions, int count,
                                float max, Floats bar) {
        auto offered = load<Floats>(logits);
        if (count < kLanes) offered = Ops::first_or(offered, count, -kInfinity);
        const auto chosen = Simd::exceeds(offered - max, bar);
        int32_t bits[kLanes];
        Simd::store_chosen(bits, bit_cast<Ints>(offered), chosen);
        store(kept.logits + size, load<Floats>(bits));
        return size + Simd::store_chosen(kept.positions + size, load<Ints>(positions), chosen);
    }
};

template <class Simd>
constexpr ShortlistKernels kShortlistKernelsOf = {Shortlisting<Simd>::admit, Shortlisting<Simd>::settle};

}  // namespace aa::cpu
