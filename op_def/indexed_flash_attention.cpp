#include "../op_host/indexed_flash_attention/host.h"
#include "definition.h"

namespace ops {

class IndexedFlashAttention : public OpDef {
public:
    explicit IndexedFlashAttention(const char* name) : OpDef(name) {
        const std::vector<ge::DataType> halves = {ge::DT_BF16, ge::DT_FLOAT16};
        // A cache is never copied: its page stride comes as an attribute.
        aa::by_column(Input("query"), halves).AutoContiguous();
        aa::by_column(Input("key"), halves).IgnoreContiguous();
        aa::by_column(Input("value"), halves).IgnoreContiguous();
        aa::always(Input("sparse_indices"), ge::DT_INT32, REQUIRED).AutoContiguous();
        for (const char* input : {"block_table", "actual_seq_lengths_query", "actual_seq_lengths_kv"}) {
            aa::always(Input(input), ge::DT_INT32, OPTIONAL).AutoContiguous();
        }
        aa::by_column(Input("query_rope"), halves, OPTIONAL).AutoContiguous();
        aa::by_column(Input("key_rope"), halves, OPTIONAL).IgnoreContiguous();
        aa::always(Input("sinks"), ge::DT_FLOAT, OPTIONAL).AutoContiguous();
        aa::by_column(Output("attention_out"), halves);
        aa::always(Output("softmax_max"), ge::DT_FLOAT, REQUIRED);
        aa::always(Output("softmax_sum"), ge::DT_FLOAT, REQUIRED);

        Attr("scale_value").AttrType(REQUIRED).Float();
        Attr("sparse_block_size").AttrType(OPTIONAL).Int(1);
        Attr("layout_query").AttrType(OPTIONAL).String("BSND");
        Attr("layout_kv").AttrType(OPTIONAL).String("BSND");
        Attr("sparse_mode").AttrType(OPTIONAL).Int(3);
        Attr("pre_tokens").AttrType(OPTIONAL).Int(INT64_MAX);
        Attr("next_tokens").AttrType(OPTIONAL).Int(INT64_MAX);
        Attr("attention_mode").AttrType(OPTIONAL).Int(0);
        Attr("return_softmax_lse").AttrType(OPTIONAL).Bool(false);
        for (const char* stride : {"key_page_stride", "value_page_stride", "key_rope_page_stride"}) {
            Attr(stride).AttrType(OPTIONAL).Int(-1);
        }

        SetInferShape(aa::indexed_flash_attention::infer_shape)
            .SetInferDataType(aa::indexed_flash_attention::infer_dtype);
        aa::add_chips(AICore().SetTiling(aa::indexed_flash_attention::tile), aa::every_chip());
    }
};

OP_ADD(IndexedFlashAttention);

}  // namespace ops
