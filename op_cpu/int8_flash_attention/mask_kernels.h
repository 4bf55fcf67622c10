// Reads and sums up one row of a mask over a block of keys.
#pragma once

#include "op_cpu/simd/floats.h"

namespace aa::cpu {

struct MaskSummary {
    int keys;      // Those from this one on are hidden.
    bool is_zero;  // Whether the mask adds nothing to those before it.
};

struct MaskKernels {
    // Converts to additive fp32. May write to the end of the last vector.
    void (*read)(Element element, const char* from, int count, float* to);
    // Entries at the end that are at most `floor` count as hidden.
    MaskSummary (*summarize)(const float* mask, int count, float floor);
};

template <class Simd>
struct MaskRows {
    using Ops = FloatOps<Simd>;
    using Floats = typename Simd::Floats;
    using Ints = typename Simd::Ints;

    static constexpr int kLanes = Simd::kLanes;

    static void read(Element element, const char* from, int count, float* to) {
        if (element == Element::kFloat) read_as<Element::kFloat>(from, count, to);
        if (element == Element::kHalf) read_as<Element::kHalf>(from, count, to);
        if (element == Element::kBf16) read_as<Element::kBf16>(from, count, to);
        if (element == Element::kBool) read_as<Element::kBool>(from, count, to);
    }

    // NaN is neither hidden nor zero.
    static MaskSummary summarize(const float* mask, int count, float floor) {
        while (count >= kLanes && !any_set(~(load<Floats>(mask + count - kLanes) <= floor))) count -= kLanes;
        while (count > 0 && mask[count - 1] <= floor) --count;
        Ints bits = {};
        int i = 0;
        for (; i + kLanes <= count; i += kLanes) bits |= load<Ints>(mask + i);
        if (i < count) bits |= bit_cast<Ints>(Ops::first_or(load<Floats>(mask + i), count - i, 0.0F));
        return {count, !any_set(bits)};
    }

private:
    // Sign bits do not count.
    static AA_INLINE bool any_set(Ints bits) { return Simd::any(Simd::greater(bits & 0x7fffffff, Ints{})); }

    template <Element kElement>
    static AA_INLINE void read_as(const char* from, int count, float* to) {
        constexpr int kBytes = element_bytes(kElement);
        int i = 0;
        for (; i + kLanes <= count; i += kLanes) store(to + i, Ops::template read<kElement>(from + i * kBytes));
        if (i < count) store(to + i, Ops::template read_first<kElement>(from + i * kBytes, count - i));
    }
};

template <class Simd>
constexpr MaskKernels kMaskKernelsOf = {MaskRows<Simd>::read, MaskRows<Simd>::summarize};

}  // namespace aa::cpu
