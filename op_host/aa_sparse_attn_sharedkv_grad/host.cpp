#include "host.h"

#include "../aa_sparse_attn_sharedkv/host.h"
#include "../common/tensors.h"

namespace aa {
namespace aa_sparse_attn_sharedkv_grad {
namespace {

namespace forward = aa_sparse_attn_sharedkv;

const attention_grad::Gradients kGradients = {{"q_grad", kQ}, {"ori_kv_grad", kOriKv}, {"cmp_kv_grad", kCmpKv}};

// Where an input of the forward pass stands among ours.
struct Shared {
    forward::Input theirs;
    Input ours;
};
constexpr Shared kShared[] = {{forward::kQ, kQ},
                              {forward::kOriKv, kOriKv},
                              {forward::kCmpKv, kCmpKv},
                              {forward::kCmpSparseIndices, kCmpSparseIndices},
                              {forward::kSequsedQ, kSequsedQ},
                              {forward::kSequsedKv, kSequsedKv}};

}  // namespace

bool check_arguments(const gert::TilingContext& context, AttentionGradProblem& problem) {
    const gert::RuntimeAttrs& attributes = *context.GetAttrs();
    forward::Call call;
    for (const Shared& input : kShared) call.shapes[input.theirs] = shape_of(context, input.ours);
    call.element = call.key_element = element_of(context.GetInputDesc(kQ));
    call.scale = *attributes.GetFloat(kSoftmaxScale);
    call.ratio = *attributes.GetInt(kCmpRatio);
    call.left = *attributes.GetInt(kOriWinLeft);
    call.right = *attributes.GetInt(kOriWinRight);
    problem = AttentionGradProblem();
    problem.value_is_key = 1;
    problem.deterministic = *attributes.GetBool(kDeterministic);
    return forward::check_call(call, problem.forward) && attention_grad::check_results(context, kOutGrad, problem) &&
           attention_grad::check_outputs(context, kGradients);
}

bool check_values(const AttentionGradProblem& problem, const InputData& data) {
    const void* addresses[forward::kInputCount] = {};
    for (const Shared& input : kShared) addresses[input.theirs] = data.bytes(input.ours);
    return forward::check_values(problem.forward, InputData(addresses));
}

ge::graphStatus infer_shape(gert::InferShapeContext* context) {
    if (!check_rank("q", with_known_rank(*context->GetInputShape(kQ), Layout::kBsnd), Layout::kBsnd)) {
        return ge::GRAPH_FAILED;
    }
    return attention_grad::infer_shapes(*context, kGradients, Layout::kBsnd);
}

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context) {
    return attention_grad::infer_dtypes(*context, kDelta);
}

ge::graphStatus tile(gert::TilingContext* context) { return attention_grad::tile(*context, check_arguments); }

}  // namespace aa_sparse_attn_sharedkv_grad
}  // namespace aa
