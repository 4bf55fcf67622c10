#include "../op_host/set_rows/host.h"
#include "definition.h"

namespace ops {

class SetRows : public OpDef {
public:
    explicit SetRows(const char* name) : OpDef(name) {
        declare_tensors(*this, true);
        Attr("dst_page_stride").AttrType(OPTIONAL).Int(-1);
        Attr("scales_page_stride").AttrType(OPTIONAL).Int(-1);
        Attr("pairs").AttrType(OPTIONAL).Bool(false).Version(1);

        SetInferShape(aa::set_rows::infer_shape).SetInferDataType(aa::set_rows::infer_dtype);
        OpAICoreConfig without_fp8 = aa::chip_config();
        declare_tensors(without_fp8, false);
        aa::add_chips_with_fp8_on_the_950(AICore().SetTiling(aa::set_rows::tile), without_fp8);
    }

private:
    template <typename Definition>
    static void declare_tensors(Definition& definition, bool with_fp8) {
        constexpr ge::DataType kFp8 = ge::DT_FLOAT8_E4M3FN;
        std::vector<ge::DataType> targets;
        std::vector<ge::DataType> sources;
        std::vector<ge::DataType> scales;
        const auto add_column = [&](ge::DataType target, ge::DataType source, ge::DataType scale) {
            if (!with_fp8 && (target == kFp8 || source == kFp8)) return;
            targets.push_back(target);
            sources.push_back(source);
            scales.push_back(scale);
        };
        for (const ge::DataType source : {ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16}) {
            for (const ge::DataType target : {ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16, ge::DT_INT8, kFp8}) {
                add_column(target, source, ge::DT_FLOAT);
            }
            for (const ge::DataType target : {ge::DT_INT8, kFp8}) add_column(target, source, ge::DT_FLOAT16);
        }
        for (const ge::DataType target : {ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16, kFp8}) {
            add_column(target, kFp8, ge::DT_FLOAT);
        }
        for (const ge::DataType same : {ge::DT_INT8, ge::DT_UINT8, ge::DT_INT16, ge::DT_INT32, ge::DT_INT64}) {
            add_column(same, same, ge::DT_FLOAT);
        }

        // A cache is never copied: its page stride comes as an attribute.
        aa::by_column(definition.Input("dst"), targets).IgnoreContiguous();
        aa::slot_indices(definition.Input("indices"));
        aa::by_column(definition.Input("rows"), sources).AutoContiguous();
        // CANN takes no optional tensor that is written in place, so the shape [0] stands for none.
        aa::by_column(definition.Input("scales"), scales).IgnoreContiguous();
        // An output that is named like an input is that input.
        aa::by_column(definition.Output("dst"), targets);
        aa::by_column(definition.Output("scales"), scales);
    }
};

OP_ADD(SetRows);

}  // namespace ops
