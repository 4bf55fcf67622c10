#include "../op_host/aa_kv_quant_sparse_flash_attention/host.h"
#include "definition.h"

namespace ops {

class AaKvQuantSparseFlashAttention : public OpDef {
public:
    explicit AaKvQuantSparseFlashAttention(const char* name) : OpDef(name) {
        declare_tensors(*this, true);
        Attr("scale_value").AttrType(REQUIRED).Float();
        Attr("sparse_block_size").AttrType(OPTIONAL).Int(1);
        Attr("layout_query").AttrType(OPTIONAL).String("BSND");
        Attr("layout_kv").AttrType(OPTIONAL).String("BSND");
        Attr("sparse_mode").AttrType(OPTIONAL).Int(3);
        Attr("pre_tokens").AttrType(OPTIONAL).Int(INT64_MAX);
        Attr("next_tokens").AttrType(OPTIONAL).Int(INT64_MAX);
        Attr("attention_mode").AttrType(OPTIONAL).Int(2);
        Attr("return_softmax_lse").AttrType(OPTIONAL).Bool(false);
        Attr("key_quant_mode").AttrType(OPTIONAL).Int(1);
        Attr("value_quant_mode").AttrType(OPTIONAL).Int(1);
        Attr("quant_scale_repo_mode").AttrType(OPTIONAL).Int(1);
        Attr("tile_size").AttrType(OPTIONAL).Int(128);
        Attr("rope_head_dim").AttrType(OPTIONAL).Int(64);
        Attr("key_page_stride").AttrType(OPTIONAL).Int(-1);

        SetInferShape(aa::aa_kv_quant_sparse_flash_attention::infer_shape)
            .SetInferDataType(aa::aa_kv_quant_sparse_flash_attention::infer_dtype);
        OpAICoreConfig without_fp8 = aa::chip_config();
        declare_tensors(without_fp8, false);
        aa::add_chips_with_fp8_on_the_950(AICore().SetTiling(aa::aa_kv_quant_sparse_flash_attention::tile),
                                          without_fp8);
    }

private:
    template <typename Definition>
    static void declare_tensors(Definition& definition, bool with_fp8) {
        std::vector<ge::DataType> queries = {ge::DT_BF16, ge::DT_FLOAT16};
        std::vector<ge::DataType> keys = {ge::DT_INT8, ge::DT_INT8};
        if (with_fp8) {
            queries.insert(queries.end(), {ge::DT_BF16, ge::DT_FLOAT16});
            keys.resize(queries.size(), ge::DT_FLOAT8_E4M3FN);
        }
        aa::by_column(definition.Input("query"), queries).AutoContiguous();
        // A cache is never copied: its page stride comes as an attribute.
        aa::by_column(definition.Input("key"), keys).IgnoreContiguous();
        aa::always(definition.Input("sparse_indices"), ge::DT_INT32, REQUIRED).AutoContiguous();
        for (const char* input : {"block_table", "actual_seq_lengths_query", "actual_seq_lengths_kv"}) {
            aa::always(definition.Input(input), ge::DT_INT32, OPTIONAL).AutoContiguous();
        }
        aa::always(definition.Input("sinks"), ge::DT_FLOAT, OPTIONAL).AutoContiguous();
        aa::by_column(definition.Output("attention_out"), queries);
        aa::always(definition.Output("softmax_max"), ge::DT_FLOAT, REQUIRED);
        aa::always(definition.Output("softmax_sum"), ge::DT_FLOAT, REQUIRED);
    }
};

OP_ADD(AaKvQuantSparseFlashAttention);

}  // namespace ops
