// The tensors that the backward passes of attention have in common.
#pragma once

#include "definition.h"

namespace aa {

using Names = std::initializer_list<const char*>;

inline void add_halves(ops::OpDef& definition, Names inputs, ops::Option kind) {
    for (const char* input : inputs) {
        by_column(definition.Input(input), {ge::DT_BF16, ge::DT_FLOAT16}, kind).AutoContiguous();
    }
}

inline void add_forward_results(ops::OpDef& definition) {
    add_halves(definition, {"out_grad", "out"}, ops::REQUIRED);
    always(definition.Input("softmax_lse"), ge::DT_FLOAT, ops::REQUIRED).AutoContiguous();
    always(definition.Input("lse_grad"), ge::DT_FLOAT, ops::OPTIONAL).AutoContiguous();
}

inline void add_gradients(ops::OpDef& definition, Names outputs) {
    for (const char* output : outputs) by_column(definition.Output(output), {ge::DT_BF16, ge::DT_FLOAT16});
    always(definition.Output("delta"), ge::DT_FLOAT, ops::REQUIRED);
}

}  // namespace aa
