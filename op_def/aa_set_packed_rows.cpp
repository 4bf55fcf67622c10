#include "../op_host/aa_set_packed_rows/host.h"
#include "definition.h"

namespace ops {

class AaSetPackedRows : public OpDef {
public:
    explicit AaSetPackedRows(const char* name) : OpDef(name) {
        declare_tensors(*this, {ge::DT_INT8, ge::DT_FLOAT8_E4M3FN});
        Attr("dst_page_stride").AttrType(OPTIONAL).Int(-1);
        Attr("pairs").AttrType(OPTIONAL).Bool(false);

        SetInferShape(aa::aa_set_packed_rows::infer_shape).SetInferDataType(aa::aa_set_packed_rows::infer_dtype);
        OpAICoreConfig without_fp8 = aa::chip_config();
        declare_tensors(without_fp8, {ge::DT_INT8});
        aa::add_chips_with_fp8_on_the_950(AICore().SetTiling(aa::aa_set_packed_rows::tile), without_fp8);
    }

private:
    template <typename Definition>
    static void declare_tensors(Definition& definition, const std::vector<ge::DataType>& caches) {
        std::vector<ge::DataType> targets;
        std::vector<ge::DataType> sources;
        for (const ge::DataType cache : caches) {
            targets.insert(targets.end(), {cache, cache});
            sources.insert(sources.end(), {ge::DT_FLOAT16, ge::DT_BF16});
        }
        aa::by_column(definition.Input("dst"), targets).IgnoreContiguous();
        aa::slot_indices(definition.Input("indices"));
        aa::by_column(definition.Input("rows"), sources).AutoContiguous();
        aa::by_column(definition.Input("rope"), sources, OPTIONAL).AutoContiguous();
        aa::by_column(definition.Output("dst"), targets);
    }
};

OP_ADD(AaSetPackedRows);

}  // namespace ops
