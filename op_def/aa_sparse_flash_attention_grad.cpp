#include "../op_host/aa_sparse_flash_attention_grad/host.h"
#include "definition.h"
#include "gradients.h"

namespace ops {

class AaSparseFlashAttentionGrad : public OpDef {
public:
    explicit AaSparseFlashAttentionGrad(const char* name) : OpDef(name) {
        aa::add_halves(*this, {"query", "key"}, REQUIRED);
        aa::always(Input("sparse_indices"), ge::DT_INT32, REQUIRED).AutoContiguous();
        aa::add_forward_results(*this);
        aa::add_halves(*this, {"value", "query_rope", "key_rope"}, OPTIONAL);
        for (const char* input : {"actual_seq_lengths_query", "actual_seq_lengths_kv"}) {
            aa::always(Input(input), ge::DT_INT32, OPTIONAL).AutoContiguous();
        }
        aa::add_gradients(*this, {"query_grad", "key_grad", "value_grad", "query_rope_grad", "key_rope_grad"});

        Attr("scale_value").AttrType(REQUIRED).Float();
        Attr("sparse_block_size").AttrType(OPTIONAL).Int(1);
        for (const char* layout : {"layout_query", "layout_kv"}) Attr(layout).AttrType(OPTIONAL).String("BSND");
        Attr("sparse_mode").AttrType(OPTIONAL).Int(3);
        for (const char* reach : {"pre_tokens", "next_tokens"}) Attr(reach).AttrType(OPTIONAL).Int(INT64_MAX);
        Attr("attention_mode").AttrType(OPTIONAL).Int(0);
        Attr("deterministic").AttrType(OPTIONAL).Bool(false);

        namespace host = aa::aa_sparse_flash_attention_grad;
        SetInferShape(host::infer_shape).SetInferDataType(host::infer_dtype);
        aa::add_chips(AICore().SetTiling(host::tile), aa::every_chip());
    }
};

OP_ADD(AaSparseFlashAttentionGrad);

}  // namespace ops
