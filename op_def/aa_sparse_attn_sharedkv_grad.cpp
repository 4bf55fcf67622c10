#include "../op_host/aa_sparse_attn_sharedkv_grad/host.h"
#include "definition.h"
#include "gradients.h"

namespace ops {

class AaSparseAttnSharedkvGrad : public OpDef {
public:
    explicit AaSparseAttnSharedkvGrad(const char* name) : OpDef(name) {
        aa::add_halves(*this, {"q", "ori_kv"}, REQUIRED);
        aa::add_forward_results(*this);
        aa::add_halves(*this, {"cmp_kv"}, OPTIONAL);
        for (const char* input : {"cmp_sparse_indices", "seqused_q", "seqused_kv"}) {
            aa::always(Input(input), ge::DT_INT32, OPTIONAL).AutoContiguous();
        }
        aa::add_gradients(*this, {"q_grad", "ori_kv_grad", "cmp_kv_grad"});

        Attr("softmax_scale").AttrType(REQUIRED).Float();
        Attr("cmp_ratio").AttrType(OPTIONAL).Int(0);
        Attr("ori_win_left").AttrType(OPTIONAL).Int(128);
        Attr("ori_win_right").AttrType(OPTIONAL).Int(0);
        Attr("deterministic").AttrType(OPTIONAL).Bool(false);

        namespace host = aa::aa_sparse_attn_sharedkv_grad;
        SetInferShape(host::infer_shape).SetInferDataType(host::infer_dtype);
        aa::add_chips(AICore().SetTiling(host::tile), aa::every_chip());
    }
};

OP_ADD(AaSparseAttnSharedkvGrad);

}  // namespace ops
