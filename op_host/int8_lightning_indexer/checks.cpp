#include "../common/sequences.h"
#include "../common/tensors.h"
#include "host.h"

namespace aa {
namespace int8_lightning_indexer {
namespace {

bool check_quant_mode(const char* name, int64_t mode) {
    return mode == 0 || refuse(name, " is ", mode, "; allowed: 0 (a scale for each token and head)");
}

}  // namespace

bool check_arguments(const gert::TilingContext& context, IndexerProblem& problem) {
    if (!check_shared_arguments(context, kSequenceInputs, {kCmpRatio, kOrdered}, problem)) return false;
    const gert::RuntimeAttrs& attributes = *context.GetAttrs();
    const gert::Shape& query = context.GetInputShape(kQuery)->GetStorageShape();
    const gert::Shape& key = context.GetInputShape(kKey)->GetStorageShape();
    const int64_t per_page = problem.sequences.page_size * problem.key_heads;
    problem.query_scale = element_of(context.GetInputDesc(kQueryDequantScale));
    problem.key_scale = element_of(context.GetInputDesc(kKeyDequantScale));
    return check_shape("query_dequant_scale", shape_of(context, kQueryDequantScale), without_last_axis(query),
                       ", query's without the last axis") &&
           check_shape("key_dequant_scale", shape_of(context, kKeyDequantScale), without_last_axis(key),
                       ", key's without the last axis") &&
           check_quant_mode("query_quant_mode", *attributes.GetInt(kQueryQuantMode)) &&
           check_quant_mode("key_quant_mode", *attributes.GetInt(kKeyQuantMode)) &&
           check_page_stride("key_page_stride", *attributes.GetInt(kKeyPageStride), problem.sequences,
                             per_page * problem.head_dim, problem.key_page_stride) &&
           check_page_stride("key_dequant_scale_page_stride", *attributes.GetInt(kKeyDequantScalePageStride),
                             problem.sequences, per_page, problem.key_scale_page_stride);
}

}  // namespace int8_lightning_indexer
}  // namespace aa
