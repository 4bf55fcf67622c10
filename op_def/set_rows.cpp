#include "../op_host/set_rows/host.h"
#include "definition.h"

namespace ops {

class SetRows : public OpDef {
public:
    explicit SetRows(const char* name) : OpDef(name) {
        std::vector<ge::DataType> targets;
        std::vector<ge::DataType> sources;
        std::vector<ge::DataType> scales;
        const auto add_column = [&](ge::DataType target, ge::DataType source, ge::DataType scale) {
            targets.push_back(target);
            sources.push_back(source);
            scales.push_back(scale);
        };
        for (const ge::DataType source : {ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16}) {
            for (const ge::DataType target : {ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16, ge::DT_INT8}) {
                add_column(target, source, ge::DT_FLOAT);
            }
            add_column(ge::DT_INT8, source, ge::DT_FLOAT16);
        }
        for (const ge::DataType same : {ge::DT_INT8, ge::DT_UINT8, ge::DT_INT16, ge::DT_INT32, ge::DT_INT64}) {
            add_column(same, same, ge::DT_FLOAT);
        }

        // A cache is never copied: its page stride comes as an attribute.
        aa::by_column(Input("dst"), targets).IgnoreContiguous();
        Input("indices")
            .ParamType(REQUIRED)
            .DataTypeList({ge::DT_INT32, ge::DT_INT64})
            .FormatList({ge::FORMAT_ND})
            .AutoContiguous();
        aa::by_column(Input("rows"), sources).AutoContiguous();
        // CANN takes no optional tensor that is written in place, so the shape [0] stands for none.
        aa::by_column(Input("scales"), scales).IgnoreContiguous();
        // An output that is named like an input is that input.
        aa::by_column(Output("dst"), targets);
        aa::by_column(Output("scales"), scales);

        Attr("dst_page_stride").AttrType(OPTIONAL).Int(-1);
        Attr("scales_page_stride").AttrType(OPTIONAL).Int(-1);

        SetInferShape(aa::set_rows::infer_shape).SetInferDataType(aa::set_rows::infer_dtype);
        aa::add_chips(AICore().SetTiling(aa::set_rows::tile), aa::every_chip());
    }
};

OP_ADD(SetRows);

}  // namespace ops
