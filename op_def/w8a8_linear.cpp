#include "../op_host/w8a8_linear/host.h"
#include "definition.h"

namespace ops {

class W8a8Linear : public OpDef {
public:
    explicit W8a8Linear(const char* name) : OpDef(name) {
        aa::always(Input("x"), ge::DT_INT8, REQUIRED).AutoContiguous();
        aa::always(Input("weight"), ge::DT_INT8, REQUIRED).AutoContiguous();
        Input("bias").AutoContiguous();
        aa::always(Input("alphas"), ge::DT_FLOAT, OPTIONAL).AutoContiguous();
        aa::always(Input("x_scale"), ge::DT_FLOAT, OPTIONAL).AutoContiguous().Version(1);
        aa::cross_columns(
            {{&Input("bias"), {ge::DT_INT8, ge::DT_FLOAT, ge::DT_INT32}, OPTIONAL}, aa::any_output(Output("y"))});

        Attr("alpha").AttrType(OPTIONAL).Float(1.0F);
        Attr("beta").AttrType(OPTIONAL).Float(1.0F);
        Attr("out_dtype").AttrType(OPTIONAL).Int(ge::DT_INT8);

        SetInferShape(aa::w8a8_linear::infer_shape).SetInferDataType(aa::w8a8_linear::infer_dtype);
        aa::add_chips(AICore().SetTiling(aa::w8a8_linear::tile), aa::every_chip());
    }
};

OP_ADD(W8a8Linear);

}  // namespace ops
