#include "../op_host/aa_indexer_kl_loss/host.h"
#include "kl_arguments.h"

namespace ops {

class AaIndexerKlLoss : public OpDef {
public:
    explicit AaIndexerKlLoss(const char* name) : OpDef(name) {
        aa::add_kl_arguments(*this, {});
        for (const char* input : {"softmax_lse", "sinks"})
            aa::always(Input(input), ge::DT_FLOAT, OPTIONAL).AutoContiguous();
        for (const char* output : {"loss", "target_sum", "index_lse", "target", "attention_lse"}) {
            aa::always(Output(output), ge::DT_FLOAT, REQUIRED);
        }
        Attr("return_statistics").AttrType(OPTIONAL).Bool(false);

        SetInferShape(aa::aa_indexer_kl_loss::infer_shape).SetInferDataType(aa::aa_indexer_kl_loss::infer_dtype);
        aa::add_chips(AICore().SetTiling(aa::aa_indexer_kl_loss::tile), aa::every_chip());
    }
};

OP_ADD(AaIndexerKlLoss);

}  // namespace ops
