#include "../op_host/aa_indexer_kl_loss_grad/host.h"
#include "kl_arguments.h"

namespace ops {

class AaIndexerKlLossGrad : public OpDef {
public:
    explicit AaIndexerKlLossGrad(const char* name) : OpDef(name) {
        aa::add_kl_arguments(*this, {"d_loss", "target_sum", "index_lse", "target", "attention_lse"});
        for (const char* output : {"d_index_query", "d_index_key"}) aa::sixteen_bit(Output(output));
        aa::always(Output("d_weights"), ge::DT_FLOAT, REQUIRED);
        Attr("deterministic").AttrType(OPTIONAL).Bool(false);

        namespace own = aa::aa_indexer_kl_loss_grad;
        SetInferShape(own::infer_shape).SetInferDataType(own::infer_dtype);
        aa::add_chips(AICore().SetTiling(own::tile), aa::every_chip());
    }
};

OP_ADD(AaIndexerKlLossGrad);

}  // namespace ops
