#include "host.h"

#include "../common/tensors.h"

namespace aa {
namespace aa_sparse_flash_attention_grad {
namespace {

const attention_grad::Gradients kGradients = {{"query_grad", kQuery},
                                              {"key_grad", kKey},
                                              {"value_grad", kValue},
                                              {"query_rope_grad", kQueryRope},
                                              {"key_rope_grad", kKeyRope}};

bool check_layouts(const gert::RuntimeAttrs& attributes, Layout& layout) {
    Layout of_keys = Layout::kBsnd;
    const char* name = attributes.GetStr(kLayoutKv);
    return parse_layouts(kAttentionKeyNames, attributes.GetStr(kLayoutQuery), name, layout, of_keys) &&
           (of_keys != Layout::kPaged || refuse("layout_kv is '", name, "'; allowed for a gradient: BSND, TND"));
}

}  // namespace

bool check_arguments(const gert::TilingContext& context, AttentionGradProblem& problem) {
    const gert::RuntimeAttrs& attributes = *context.GetAttrs();
    const gert::Shape& key = *shape_of(context, kKey);
    problem = AttentionGradProblem();
    problem.value_is_key = shape_of(context, kValue) == nullptr;
    problem.deterministic = *attributes.GetBool(kDeterministic);
    IndexedProblem& forward = problem.forward = indexed::listed_problem(context);
    return check_layouts(attributes, forward.sequences.query_layout) &&
           check_sequences({kAttentionKeyNames, attributes.GetStr(kLayoutQuery), attributes.GetStr(kLayoutKv),
                            *shape_of(context, kQuery), key, shape_of(context, kActualSeqLengthsQuery),
                            shape_of(context, kActualSeqLengthsKv), nullptr},
                           forward.sequences) &&
           indexed::check_form({*attributes.GetInt(kAttentionMode), *shape_of(context, kQuery), key,
                                shape_of(context, kQueryRope), shape_of(context, kKeyRope)},
                               forward) &&
           check_shape("value", shape_of(context, kValue), key, ", as key has") &&
           indexed::check_picks(context, kSparseIndices, forward) &&
           attention_grad::check_results(context, kOutGrad, problem) &&
           attention_grad::check_outputs(context, kGradients);
}

bool check_values(const AttentionGradProblem& problem, const InputData& data) {
    const IndexedProblem& forward = problem.forward;
    const int32_t* query_lengths = data.integers(kActualSeqLengthsQuery);
    const int32_t* key_lengths = data.integers(kActualSeqLengthsKv);
    const IndexValues lists{data.integers(kSparseIndices), forward.key_heads * forward.sparse_count,
                            forward.sparse_block_size};
    return check_sequence_values(kAttentionKeyNames, forward.sequences, query_lengths, key_lengths, nullptr) &&
           check_index_values(forward.sequences, query_lengths, key_lengths, lists);
}

ge::graphStatus infer_shape(gert::InferShapeContext* context) {
    Layout layout = Layout::kBsnd;
    if (!check_layouts(*context->GetAttrs(), layout) ||
        !check_rank("query", with_known_rank(*context->GetInputShape(kQuery), layout), layout)) {
        return ge::GRAPH_FAILED;
    }
    return attention_grad::infer_shapes(*context, kGradients, layout);
}

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context) {
    return attention_grad::infer_dtypes(*context, kDelta);
}

ge::graphStatus tile(gert::TilingContext* context) { return attention_grad::tile(*context, check_arguments); }

}  // namespace aa_sparse_flash_attention_grad
}  // namespace aa
