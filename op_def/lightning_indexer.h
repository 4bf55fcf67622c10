// The definition that both types of the 16-bit indexer have.
#pragma once

#include "../op_host/lightning_indexer/host.h"
#include "definition.h"
#include "indexer_attributes.h"

namespace aa {

inline void define_lightning_indexer(ops::OpDef& definition) {
    const std::vector<ge::DataType> data = {ge::DT_BF16, ge::DT_FLOAT16, ge::DT_BF16, ge::DT_FLOAT16};
    by_column(definition.Input("query"), data).AutoContiguous();
    by_column(definition.Input("key"), data).AutoContiguous();
    by_column(definition.Input("weights"), {ge::DT_BF16, ge::DT_FLOAT16, ge::DT_FLOAT, ge::DT_FLOAT}).AutoContiguous();
    always(definition.Input("actual_seq_lengths_query"), ge::DT_INT32, ops::OPTIONAL).AutoContiguous();
    always(definition.Input("actual_seq_lengths_key"), ge::DT_INT32, ops::OPTIONAL).AutoContiguous();
    always(definition.Input("block_table"), ge::DT_INT32, ops::OPTIONAL).AutoContiguous();
    always(definition.Output("sparse_indices"), ge::DT_INT32, ops::REQUIRED);
    by_column(definition.Output("sparse_values"), data);

    add_indexer_attributes(definition);
    definition.Attr("return_values").AttrType(ops::OPTIONAL).Bool(false);

    definition.SetInferShape(lightning_indexer::infer_shape).SetInferDataType(lightning_indexer::infer_dtype);
    add_chips(definition.AICore().SetTiling(lightning_indexer::tile), every_chip());
}

}  // namespace aa
