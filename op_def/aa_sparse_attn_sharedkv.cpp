#include "../op_host/aa_sparse_attn_sharedkv/host.h"
#include "definition.h"

namespace ops {

class AaSparseAttnSharedkv : public OpDef {
public:
    explicit AaSparseAttnSharedkv(const char* name) : OpDef(name) {
        declare_tensors(*this, true);
        Attr("softmax_scale").AttrType(OPTIONAL).Float(0.0F);
        Attr("cmp_ratio").AttrType(OPTIONAL).Int(0);
        Attr("ori_mask_mode").AttrType(OPTIONAL).Int(4);
        Attr("cmp_mask_mode").AttrType(OPTIONAL).Int(3);
        Attr("ori_win_left").AttrType(OPTIONAL).Int(128);
        Attr("ori_win_right").AttrType(OPTIONAL).Int(0);
        Attr("layout_q").AttrType(OPTIONAL).String("BSND");
        Attr("layout_kv").AttrType(OPTIONAL).String("PA_ND");
        Attr("return_softmax_lse").AttrType(OPTIONAL).Bool(false);
        Attr("ori_kv_page_stride").AttrType(OPTIONAL).Int(-1);
        Attr("cmp_kv_page_stride").AttrType(OPTIONAL).Int(-1);

        SetInferShape(aa::aa_sparse_attn_sharedkv::infer_shape)
            .SetInferDataType(aa::aa_sparse_attn_sharedkv::infer_dtype);
        OpAICoreConfig without_fp8 = aa::chip_config();
        declare_tensors(without_fp8, false);
        aa::add_chips_with_fp8_on_the_950(AICore().SetTiling(aa::aa_sparse_attn_sharedkv::tile), without_fp8);
    }

private:
    template <typename Definition>
    static void declare_tensors(Definition& definition, bool with_fp8) {
        std::vector<ge::DataType> queries = {ge::DT_BF16, ge::DT_FLOAT16};
        std::vector<ge::DataType> keys = queries;
        if (with_fp8) {
            queries.push_back(ge::DT_BF16);
            keys.push_back(ge::DT_FLOAT8_E4M3FN);
        }
        aa::by_column(definition.Input("q"), queries).AutoContiguous();
        // A cache is never copied: its page stride comes as an attribute.
        aa::by_column(definition.Input("ori_kv"), keys).IgnoreContiguous();
        aa::by_column(definition.Input("cmp_kv"), keys, OPTIONAL).IgnoreContiguous();
        for (const char* input : {"ori_sparse_indices", "cmp_sparse_indices", "ori_block_table", "cmp_block_table",
                                  "cu_seqlens_q", "seqused_q", "seqused_kv"}) {
            aa::always(definition.Input(input), ge::DT_INT32, OPTIONAL).AutoContiguous();
        }
        aa::always(definition.Input("sinks"), ge::DT_FLOAT, OPTIONAL).AutoContiguous();
        aa::by_column(definition.Output("out"), queries);
        aa::always(definition.Output("softmax_lse"), ge::DT_FLOAT, REQUIRED);
    }
};

OP_ADD(AaSparseAttnSharedkv);

}  // namespace ops
