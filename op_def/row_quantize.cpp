#include "../op_host/row_quantize/host.h"
#include "definition.h"

namespace ops {

class RowQuantize : public OpDef {
public:
    explicit RowQuantize(const char* name) : OpDef(name) {
        aa::by_column(Input("x"), {ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16}).AutoContiguous();
        aa::always(Output("y"), ge::DT_INT8, REQUIRED);
        aa::always(Output("scale"), ge::DT_FLOAT, REQUIRED);

        SetInferShape(aa::row_quantize::infer_shape).SetInferDataType(aa::row_quantize::infer_dtype);
        aa::add_chips(AICore().SetTiling(aa::row_quantize::tile), aa::every_chip());
    }
};

OP_ADD(RowQuantize);

}  // namespace ops
