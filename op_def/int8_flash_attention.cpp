#include "../op_host/int8_flash_attention/host.h"
#include "definition.h"

namespace ops {

class Int8FlashAttention : public OpDef {
public:
    explicit Int8FlashAttention(const char* name) : OpDef(name) {
        // A cache is never copied: its page stride comes as an attribute.
        Input("query").AutoContiguous();
        aa::always(Input("key"), ge::DT_INT8, REQUIRED).IgnoreContiguous();
        aa::always(Input("value"), ge::DT_INT8, REQUIRED).IgnoreContiguous();
        aa::always(Input("query_scale"), ge::DT_FLOAT, OPTIONAL).AutoContiguous();
        aa::always(Input("key_scale"), ge::DT_FLOAT, OPTIONAL).IgnoreContiguous();
        aa::always(Input("value_scale"), ge::DT_FLOAT, OPTIONAL).IgnoreContiguous();
        Input("attn_mask").AutoContiguous();
        for (const char* input :
             {"actual_seq_lengths_query", "actual_seq_lengths_kv", "block_table", "sparse_indices"}) {
            aa::always(Input(input), ge::DT_INT32, OPTIONAL).AutoContiguous();
        }
        for (const char* input : {"key_channel_scale", "value_channel_scale"}) {
            aa::always(Input(input), ge::DT_FLOAT, OPTIONAL).AutoContiguous().Version(1);
        }
        aa::cross_columns({{&Input("query"), {ge::DT_INT8, ge::DT_FLOAT16, ge::DT_BF16}, REQUIRED},
                           {&Input("attn_mask"), {ge::DT_BOOL, ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16}, OPTIONAL},
                           aa::any_output(Output("out"))});
        aa::always(Output("lse"), ge::DT_FLOAT, REQUIRED);

        Attr("softmax_scale").AttrType(REQUIRED).Float();
        Attr("uniform_query_scale").AttrType(OPTIONAL).Float(1.0F);
        Attr("uniform_key_scale").AttrType(OPTIONAL).Float(1.0F);
        Attr("uniform_value_scale").AttrType(OPTIONAL).Float(1.0F);
        Attr("causal").AttrType(OPTIONAL).Bool(false);
        Attr("layout_query").AttrType(OPTIONAL).String("BSND");
        Attr("layout_kv").AttrType(OPTIONAL).String("BSND");
        Attr("probs").AttrType(OPTIONAL).String("block");
        Attr("out_dtype").AttrType(OPTIONAL).Int(ge::DT_FLOAT16);
        Attr("output_scale").AttrType(OPTIONAL).Float(0.0F);
        Attr("return_lse").AttrType(OPTIONAL).Bool(false);
        for (const char* stride :
             {"key_page_stride", "value_page_stride", "key_scale_page_stride", "value_scale_page_stride"}) {
            Attr(stride).AttrType(OPTIONAL).Int(-1);
        }

        SetInferShape(aa::int8_flash_attention::infer_shape).SetInferDataType(aa::int8_flash_attention::infer_dtype);
        aa::add_chips(AICore().SetTiling(aa::int8_flash_attention::tile), aa::every_chip());
    }
};

OP_ADD(Int8FlashAttention);

}  // namespace ops
