// The arguments that the indexer's loss and its gradient share.
#pragma once

#include "definition.h"

namespace aa {

inline ops::OpParamDef& sixteen_bit(ops::OpParamDef& tensor, ops::Option kind = ops::REQUIRED) {
    return by_column(tensor, {ge::DT_BF16, ge::DT_FLOAT16}, kind);
}

// `required` names the operator's own fp32 inputs, which come before the optional ones.
inline void add_kl_arguments(ops::OpDef& op, const std::vector<const char*>& required) {
    for (const char* input : {"index_query", "index_key"}) sixteen_bit(op.Input(input)).AutoContiguous();
    always(op.Input("weights"), ge::DT_FLOAT, ops::REQUIRED).AutoContiguous();
    for (const char* input : {"query", "key"}) sixteen_bit(op.Input(input)).AutoContiguous();
    for (const char* input : required) always(op.Input(input), ge::DT_FLOAT, ops::REQUIRED).AutoContiguous();
    for (const char* input : {"sparse_indices", "actual_seq_lengths_query", "actual_seq_lengths_kv"}) {
        always(op.Input(input), ge::DT_INT32, ops::OPTIONAL).AutoContiguous();
    }
    for (const char* input : {"query_rope", "key_rope"}) sixteen_bit(op.Input(input), ops::OPTIONAL).AutoContiguous();

    op.Attr("scale_value").AttrType(ops::REQUIRED).Float();
    op.Attr("attention_mode").AttrType(ops::OPTIONAL).Int(0);
    for (const char* layout : {"layout_query", "layout_kv"}) op.Attr(layout).AttrType(ops::OPTIONAL).String("BSND");
    op.Attr("sparse_mode").AttrType(ops::OPTIONAL).Int(3);
    for (const char* reach : {"pre_tokens", "next_tokens"}) op.Attr(reach).AttrType(ops::OPTIONAL).Int(INT64_MAX);
}

}  // namespace aa
