// The type has CANN's own name and signature, so that torch_npu.npu_lightning_indexer can reach this kernel.
#include "../op_host/lightning_indexer/host.h"
#include "definition.h"
#include "indexer_attributes.h"

namespace ops {

class LightningIndexer : public OpDef {
public:
    explicit LightningIndexer(const char* name) : OpDef(name) {
        const std::vector<ge::DataType> data = {ge::DT_BF16, ge::DT_FLOAT16, ge::DT_BF16, ge::DT_FLOAT16};
        aa::by_column(Input("query"), data).AutoContiguous();
        aa::by_column(Input("key"), data).AutoContiguous();
        aa::by_column(Input("weights"), {ge::DT_BF16, ge::DT_FLOAT16, ge::DT_FLOAT, ge::DT_FLOAT}).AutoContiguous();
        aa::always(Input("actual_seq_lengths_query"), ge::DT_INT32, OPTIONAL).AutoContiguous();
        aa::always(Input("actual_seq_lengths_key"), ge::DT_INT32, OPTIONAL).AutoContiguous();
        aa::always(Input("block_table"), ge::DT_INT32, OPTIONAL).AutoContiguous();
        aa::always(Output("sparse_indices"), ge::DT_INT32, REQUIRED);
        aa::by_column(Output("sparse_values"), data);

        aa::add_indexer_attributes(*this);
        Attr("return_values").AttrType(OPTIONAL).Bool(false);

        SetInferShape(aa::lightning_indexer::infer_shape).SetInferDataType(aa::lightning_indexer::infer_dtype);
        aa::add_chips(AICore().SetTiling(aa::lightning_indexer::tile), aa::every_chip());
    }
};

OP_ADD(LightningIndexer);

}  // namespace ops
