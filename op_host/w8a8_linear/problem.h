// A w8a8_linear call whose arguments have passed the checks.
#pragma once

#include "../../op_kernel/common/element.h"

namespace aa {

// y = float(product) * alpha * x_scale + float(bias) * beta, with each operation rounded by itself.
// An int32 bias is instead added to float(product).
// An int8 output rounds halves away from zero and saturates; the others round to nearest even.
struct LinearProblem {
    int64_t rows;
    int64_t in_features;  // Few enough that the int32 product cannot overflow. May be 0.
    int64_t out_features;
    Element bias;     // kAbsent, kInt8, kFloat or kInt32.
    Element alphas;   // kFloat if there is one for each output, which then replaces `alpha`.
    Element x_scale;  // kFloat if there is one for each row.
    Element output;
    float alpha;
    float beta;
};

}  // namespace aa
