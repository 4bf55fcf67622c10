// The mean of an entry's values, weighted in each channel by the softmax of its gates.
#pragma once

#include "op_cpu/simd/row_ends.h"

namespace aa::cpu {

// One token's part in an entry.
struct Term {
    const float* values;
    const float* gates;
};

// `Dot` only keeps each level's copy apart from the others. Writes `mean` up to the next multiple of kMaxLanes.
template <class Dot, class Simd>
void pool_terms(const Term* terms, int count, int width, float* mean) {
    using Ops = FloatOps<Simd>;
    using Floats = typename Simd::Floats;
    for (int at = 0; at < width; at += Simd::kLanes) {
        const auto read = [&](const float* row) {
            return read_up_to<Simd, Element::kFloat>(reinterpret_cast<const char*>(row + at), width - at);
        };
        Floats largest = read(terms[0].gates);
        for (int i = 1; i < count; ++i) largest = Simd::max(largest, read(terms[i].gates));
        Floats total = {};
        Floats sum = {};
        for (int i = 0; i < count; ++i) {
            const Floats weight = Ops::exp(read(terms[i].gates) - largest);
            total += weight;
            sum = Simd::multiply_add(weight, read(terms[i].values), sum);
        }
        store(mean + at, sum / total);
    }
}

}  // namespace aa::cpu
