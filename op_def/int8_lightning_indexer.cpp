// CANN has a QuantLightningIndexer, which this must not shadow.
#include "../op_host/int8_lightning_indexer/host.h"
#include "definition.h"
#include "indexer_attributes.h"

namespace ops {
namespace {

// For the OpDef or a chip's config. Each dtype of queries and keys goes with any weights and scales.
template <typename Definition>
void add_tensors(Definition& definition, const std::vector<ge::DataType>& data_types) {
    std::vector<ge::DataType> data;
    std::vector<ge::DataType> weights;
    std::vector<ge::DataType> query_scales;
    std::vector<ge::DataType> key_scales;
    for (const ge::DataType data_type : data_types) {
        for (const ge::DataType weight : {ge::DT_FLOAT16, ge::DT_BF16, ge::DT_FLOAT}) {
            data.insert(data.end(), 4, data_type);
            weights.insert(weights.end(), 4, weight);
            query_scales.insert(query_scales.end(), {ge::DT_FLOAT16, ge::DT_FLOAT16, ge::DT_FLOAT, ge::DT_FLOAT});
            key_scales.insert(key_scales.end(), {ge::DT_FLOAT16, ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_FLOAT});
        }
    }
    // A cache is never copied: its page stride comes as an attribute.
    aa::by_column(definition.Input("query"), data).AutoContiguous();
    aa::by_column(definition.Input("key"), data).IgnoreContiguous();
    aa::by_column(definition.Input("weights"), weights).AutoContiguous();
    aa::by_column(definition.Input("query_dequant_scale"), query_scales).AutoContiguous();
    aa::by_column(definition.Input("key_dequant_scale"), key_scales).IgnoreContiguous();
    for (const char* input : {"actual_seq_lengths_query", "actual_seq_lengths_key", "block_table"}) {
        aa::always(definition.Input(input), ge::DT_INT32, OPTIONAL).AutoContiguous();
    }
    aa::always(definition.Output("sparse_indices"), ge::DT_INT32, REQUIRED);
}

}  // namespace

class Int8LightningIndexer : public OpDef {
public:
    explicit Int8LightningIndexer(const char* name) : OpDef(name) {
        add_tensors(*this, {ge::DT_INT8, ge::DT_FLOAT8_E4M3FN});
        aa::add_indexer_attributes(*this);
        for (const char* mode : {"query_quant_mode", "key_quant_mode"}) Attr(mode).AttrType(OPTIONAL).Int(0);
        for (const char* stride : {"key_page_stride", "key_dequant_scale_page_stride"}) {
            Attr(stride).AttrType(OPTIONAL).Int(-1);
        }
        aa::add_later_indexer_attributes(*this);

        SetInferShape(aa::indexer::infer_indices).SetInferDataType(aa::int8_lightning_indexer::infer_dtype);
        OpAICoreConfig without_fp8 = aa::chip_config();
        add_tensors(without_fp8, {ge::DT_INT8});
        aa::add_chips_with_fp8_on_the_950(AICore().SetTiling(aa::int8_lightning_indexer::tile), without_fp8);
    }
};

OP_ADD(Int8LightningIndexer);

}  // namespace ops
