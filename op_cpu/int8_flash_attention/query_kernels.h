// Prepares a query for FloatRowDot.
#pragma once

#include "op_cpu/common/product_kernels.h"

namespace aa::cpu {

// `channel_scales` may be null. Returns a factor for the scores: 1, or NaN if the query is not finite.
using PrepareFloatQuery = float (*)(const char* query, Element element, const float* channel_scales, int depth,
                                    uint32_t* prepared);

template <class Simd>
float prepare_float_query(const char* query, Element element, const float* channel_scales, int depth,
                          uint32_t* prepared) {
    using Ops = FloatOps<Simd>;
    using Floats = typename Simd::Floats;
    constexpr int kPlanes = FloatRowDot<Simd>::kPlanes;
    const RowLayout layout(depth, kPlanes);
    Floats zeros = {};
    for (int at = 0; at < depth; at += Simd::kLanes, query += Simd::kLanes * element_bytes(element)) {
        Floats x = {};
        if (element == Element::kInt8) x = Ops::template read<Element::kInt8>(query);
        if (element == Element::kHalf) x = Ops::template read<Element::kHalf>(query);
        if (element == Element::kBf16) x = Ops::template read<Element::kBf16>(query);
        if (channel_scales != nullptr) x *= load<Floats>(channel_scales + at);
        zeros += x * 0.0F;
        AA_UNROLL
        for (int lane = 0; lane < Simd::kLanes; ++lane) {
            store(prepared + lane % kPlanes * layout.plane_words + (at + lane) / kPlanes, x[lane]);
        }
    }
    store(prepared + layout.steps, Floats{});
    prepared[layout.start_index()] = 0;
    return 1.0F + Ops::template across<Ops::add>(zeros)[0];
}

}  // namespace aa::cpu
