// The steps of an online softmax over one block of keys, for a few queries at a time.
#pragma once

#include "op_cpu/simd/floats.h"

namespace aa::cpu {

constexpr int kMaxSoftmaxRows = kMaxLanes;

// The online softmax of one query: the sum of exp(logit - max) over the keys so far.
struct Running {
    float max;
    float sum;
};

// Long chains of dependent instructions are the danger here. So each step covers all rows before the next begins,
// and exponentials are taken several vectors at a time.
template <class Simd>
struct OnlineSoftmax {
    using Ops = FloatOps<Simd>;
    using Floats = typename Simd::Floats;

    static constexpr int kLanes = Simd::kLanes;
    static constexpr int kGroup = 4;

    struct Shifts {
        float origins[kMaxSoftmaxRows];  // What is subtracted from a row's logits.
        float decays[kMaxSoftmaxRows];   // The factor by which its past shrinks.
    };

    // Writes the logits that `source(i)` gives from key i on, and fills up the last group with -inf.
    // Some lane of the result holds the largest of them and `max`.
    template <class Source>
    static AA_INLINE Floats write_logits(float* to, int visible, float max, Source source) {
        Floats largest = Ops::all(max);
        const auto take_group = [&](int first, bool is_whole) __attribute__((always_inline)) {
            Floats logits[kGroup];
            AA_UNROLL
            for (int v = 0; v < kGroup; ++v) {
                const int i = first + v * kLanes;
                logits[v] = source(i);
                if (!is_whole) logits[v] = Ops::first_or(logits[v], visible - i, -kInfinity);
                store(to + i, logits[v]);
            }
            largest = Simd::max(Simd::max(Simd::max(logits[0], logits[1]), Simd::max(logits[2], logits[3])), largest);
        };
        int first = 0;
        for (; first + kGroup * kLanes <= visible; first += kGroup * kLanes) take_group(first, true);
        if (first < visible) take_group(first, false);
        return largest;
    }

    static AA_INLINE Shifts raise_maxima(Running* running, const Floats* largest, int rows) {
        Shifts shifts{};
        for (int row = 0; row < rows; ++row) {
            const float max = Ops::template across<Simd::max>(largest[row])[0];
            shifts.origins[row] = max == -kInfinity ? 0.0F : max;  // The row has seen no key.
            shifts.decays[row] = running[row].max - shifts.origins[row];
            running[row].max = max;
        }
        for (int row = 0; row < rows; row += kLanes)
            store(shifts.decays + row, Ops::exp(load<Floats>(shifts.decays + row)));
        return shifts;
    }

    // Hands `use(i, exponentials)` those from key i on.
    template <class Use>
    static AA_INLINE Floats sum_exponentials(const float* logits, int visible, float origin, Use use) {
        Floats sum = {};
        for (int first = 0; first < visible; first += kGroup * kLanes) {
            Floats group[kGroup];
            AA_UNROLL
            for (int v = 0; v < kGroup; ++v) group[v] = load<Floats>(logits + first + v * kLanes) - origin;
            Ops::exp(group);
            sum += (group[0] + group[1]) + (group[2] + group[3]);
            AA_UNROLL
            for (int v = 0; v < kGroup; ++v) use(first + v * kLanes, group[v]);
        }
        return sum;
    }

    static AA_INLINE void add_sums(Running* running, const Shifts& shifts, const Floats* sums, int rows) {
        for (int row = 0; row < rows; ++row) {
            running[row].sum = running[row].sum * shifts.decays[row] + Ops::template across<Ops::add>(sums[row])[0];
        }
    }
};

}  // namespace aa::cpu
