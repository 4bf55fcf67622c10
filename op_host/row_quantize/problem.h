// A quantize call whose arguments have passed the checks.
#pragma once

#include "../../op_kernel/common/element.h"

namespace aa {

// scale = absmax / the output's largest number, and y = x / max(scale, FLT_MIN), rounded to nearest even. Both
// divisions are true fp32 ones.
struct QuantizeProblem {
    int64_t rows;
    int64_t width;   // May be 0, which gives scales of 0.
    Element input;   // kFloat, kHalf or kBf16.
    Element output;  // kInt8 or kFp8.
};

}  // namespace aa
