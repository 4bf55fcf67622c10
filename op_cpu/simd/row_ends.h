// Reads a row whose length need not be a whole number of vectors.
#pragma once

#include "op_cpu/simd/floats.h"

namespace aa::cpu {

// Touches no more than the `left` elements that remain.
template <class Simd, Element kElement>
AA_INLINE typename Simd::Floats read_up_to(const char* from, int left) {
    using Ops = FloatOps<Simd>;
    return left >= Simd::kLanes ? Ops::template read<kElement>(from) : Ops::template read_first<kElement>(from, left);
}

}  // namespace aa::cpu
