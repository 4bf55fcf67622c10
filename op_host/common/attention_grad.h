// The checks, inference and tiling that the two backward passes of attention share.
#pragma once

#include "../../op_kernel/common/attention_grad/problem.h"
#include "listed_attention.h"

namespace aa {
namespace attention_grad {

// Both start with the query and the key, and have out_grad, out, softmax_lse and lse_grad in a row.
// Checks those four once `problem.forward` and `value_is_key` are known, and fills in the rest of the problem.
bool check_results(const gert::TilingContext& context, size_t out_grad, AttentionGradProblem& problem);

// An output, and the input whose gradient it is. That of an absent input has the shape [0]. The last output, which
// follows them, is delta.
struct Gradient {
    const char* name;
    size_t input;
};
using Gradients = std::initializer_list<Gradient>;

bool check_outputs(const gert::TilingContext& context, Gradients gradients);
// The query's rank must be that of the layout, or unknown.
ge::graphStatus infer_shapes(gert::InferShapeContext& context, Gradients gradients, Layout layout);
ge::graphStatus infer_dtypes(gert::InferDataTypeContext& context, size_t delta);

ge::graphStatus tile(gert::TilingContext& context,
                     bool (*check_arguments)(const gert::TilingContext&, AttentionGradProblem&));

}  // namespace attention_grad
}  // namespace aa
