#include "../op_host/row_quantize/host.h"
#include "definition.h"

namespace ops {

class RowQuantize : public OpDef {
public:
    explicit RowQuantize(const char* name) : OpDef(name) {
        declare_tensors(*this, {ge::DT_INT8, ge::DT_FLOAT8_E4M3FN});
        Attr("dtype").AttrType(OPTIONAL).Int(ge::DT_INT8).Version(1);

        SetInferShape(aa::row_quantize::infer_shape).SetInferDataType(aa::row_quantize::infer_dtype);
        OpAICoreConfig without_fp8 = aa::chip_config();
        declare_tensors(without_fp8, {ge::DT_INT8});
        aa::add_chips_with_fp8_on_the_950(AICore().SetTiling(aa::row_quantize::tile), without_fp8);
    }

private:
    template <typename Definition>
    static void declare_tensors(Definition& definition, const std::vector<ge::DataType>& outputs) {
        aa::cross_columns(
            {{&definition.Input("x").AutoContiguous(), {ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16}, REQUIRED},
             {&definition.Output("y"), outputs, REQUIRED},
             {&definition.Output("scale"), {ge::DT_FLOAT}, REQUIRED}});
    }
};

OP_ADD(RowQuantize);

}  // namespace ops
