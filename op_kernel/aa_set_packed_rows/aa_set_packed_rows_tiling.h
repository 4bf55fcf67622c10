#pragma once

#include "../common/slots.h"
#include "../row_quantize/row_quantize_tiling.h"

namespace aa {

// A packing set_rows call whose arguments have passed the checks.
struct PackedRowsProblem {
    SlotList indices;
    SlotMap slots;    // A slot's size names the layout.
    int32_t latents;  // In a row.
    int32_t width;    // Of the tensor `rows`: the latents, and the rope part unless that comes apart.
    Element source;   // kHalf or kBf16.
    Element target;   // kInt8 or kFp8.
};

}  // namespace aa

struct AaSetPackedRowsTiling {
    aa::PackedRowsProblem problem;
    aa::row_quantize::Types types;
};
