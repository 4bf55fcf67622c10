// CANN has a QuantLightningIndexer, which this must not shadow.
#include "../op_host/int8_lightning_indexer/host.h"
#include "definition.h"
#include "indexer_attributes.h"

namespace ops {

class Int8LightningIndexer : public OpDef {
public:
    explicit Int8LightningIndexer(const char* name) : OpDef(name) {
        std::vector<ge::DataType> weights;
        std::vector<ge::DataType> query_scales;
        std::vector<ge::DataType> key_scales;
        for (const ge::DataType weight : {ge::DT_FLOAT16, ge::DT_BF16, ge::DT_FLOAT}) {
            weights.insert(weights.end(), 4, weight);
            query_scales.insert(query_scales.end(), {ge::DT_FLOAT16, ge::DT_FLOAT16, ge::DT_FLOAT, ge::DT_FLOAT});
            key_scales.insert(key_scales.end(), {ge::DT_FLOAT16, ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_FLOAT});
        }
        // A cache is never copied: its page stride comes as an attribute.
        aa::always(Input("query"), ge::DT_INT8, REQUIRED).AutoContiguous();
        aa::always(Input("key"), ge::DT_INT8, REQUIRED).IgnoreContiguous();
        aa::by_column(Input("weights"), weights).AutoContiguous();
        aa::by_column(Input("query_dequant_scale"), query_scales).AutoContiguous();
        aa::by_column(Input("key_dequant_scale"), key_scales).IgnoreContiguous();
        for (const char* input : {"actual_seq_lengths_query", "actual_seq_lengths_key", "block_table"}) {
            aa::always(Input(input), ge::DT_INT32, OPTIONAL).AutoContiguous();
        }
        aa::always(Output("sparse_indices"), ge::DT_INT32, REQUIRED);

        aa::add_indexer_attributes(*this);
        for (const char* mode : {"query_quant_mode", "key_quant_mode"}) Attr(mode).AttrType(OPTIONAL).Int(0);
        for (const char* stride : {"key_page_stride", "key_dequant_scale_page_stride"}) {
            Attr(stride).AttrType(OPTIONAL).Int(-1);
        }
        aa::add_compression_ratio(*this);

        SetInferShape(aa::indexer::infer_indices).SetInferDataType(aa::int8_lightning_indexer::infer_dtype);
        aa::add_chips(AICore().SetTiling(aa::int8_lightning_indexer::tile), aa::every_chip());
    }
};

OP_ADD(Int8LightningIndexer);

}  // namespace ops
