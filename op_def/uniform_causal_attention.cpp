#include "../op_host/uniform_causal_attention/host.h"
#include "definition.h"

namespace ops {

class UniformCausalAttention : public OpDef {
public:
    explicit UniformCausalAttention(const char* name) : OpDef(name) {
        const std::vector<ge::DataType> dtypes = {ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16, ge::DT_UINT8};
        aa::by_column(Input("features"), dtypes).AutoContiguous();
        aa::always(Input("state"), ge::DT_FLOAT, REQUIRED).AutoContiguous();
        // A tensor, so that a captured graph serves every step.
        aa::always(Input("step"), ge::DT_INT32, REQUIRED).AutoContiguous();
        aa::always(Input("selected_beams"), ge::DT_INT32, REQUIRED).AutoContiguous();
        aa::by_column(Output("out"), dtypes);
        aa::always(Output("new_state"), ge::DT_FLOAT, REQUIRED);

        Attr("input_scale").AttrType(OPTIONAL).Float(0.0F);
        Attr("input_zero_point").AttrType(OPTIONAL).Int(0);
        Attr("output_scale").AttrType(OPTIONAL).Float(0.0F);
        Attr("output_zero_point").AttrType(OPTIONAL).Int(0);

        SetInferShape(aa::uniform_causal_attention::infer_shape)
            .SetInferDataType(aa::uniform_causal_attention::infer_dtype);
        aa::add_chips(AICore().SetTiling(aa::uniform_causal_attention::tile), aa::every_chip());
    }
};

OP_ADD(UniformCausalAttention);

}  // namespace ops
