#include "../op_host/aa_compressor/host.h"
#include "definition.h"

namespace ops {

class AaCompressor : public OpDef {
public:
    explicit AaCompressor(const char* name) : OpDef(name) {
        std::vector<ge::DataType> tokens;
        std::vector<ge::DataType> norms;
        std::vector<ge::DataType> ropes;
        for (const ge::DataType token : {ge::DT_BF16, ge::DT_FLOAT16}) {
            tokens.insert(tokens.end(), 4, token);
            norms.insert(norms.end(), {token, token, ge::DT_FLOAT, ge::DT_FLOAT});
            ropes.insert(ropes.end(), {token, ge::DT_FLOAT, token, ge::DT_FLOAT});
        }

        for (const char* input : {"x", "wkv", "wgate"}) aa::by_column(Input(input), tokens).AutoContiguous();
        // The state is never copied: its page stride comes as an attribute.
        aa::always(Input("state_cache"), ge::DT_FLOAT, REQUIRED).IgnoreContiguous();
        aa::always(Input("ape"), ge::DT_FLOAT, REQUIRED).AutoContiguous();
        aa::by_column(Input("norm_weight"), norms).AutoContiguous();
        for (const char* input : {"rope_sin", "rope_cos"}) aa::by_column(Input(input), ropes).AutoContiguous();
        for (const char* input : {"state_block_table", "cu_seqlens", "seqused", "start_pos"}) {
            aa::always(Input(input), ge::DT_INT32, OPTIONAL).AutoContiguous();
        }
        aa::by_column(Output("cmp_kv"), tokens);
        aa::always(Output("state_cache"), ge::DT_FLOAT, REQUIRED);

        Attr("rope_head_dim").AttrType(OPTIONAL).Int(64);
        Attr("cmp_ratio").AttrType(OPTIONAL).Int(4);
        Attr("coff").AttrType(OPTIONAL).Int(1);
        Attr("norm_eps").AttrType(OPTIONAL).Float(1e-6F);
        Attr("rotary_mode").AttrType(OPTIONAL).Int(2);
        Attr("cache_mode").AttrType(OPTIONAL).Int(1);
        Attr("state_cache_page_stride").AttrType(OPTIONAL).Int(-1);

        SetInferShape(aa::aa_compressor::infer_shape).SetInferDataType(aa::aa_compressor::infer_dtype);
        aa::add_chips(AICore().SetTiling(aa::aa_compressor::tile), aa::every_chip());
    }
};

OP_ADD(AaCompressor);

}  // namespace ops
