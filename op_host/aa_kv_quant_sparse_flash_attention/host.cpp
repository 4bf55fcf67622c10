#include "host.h"

#include "../common/indexed_plan.h"
#include "../common/tensors.h"

namespace aa {
namespace aa_kv_quant_sparse_flash_attention {
namespace {

constexpr indexed::ListedArguments kPlaces = {kSparseIndices, kBlockTable, kActualSeqLengthsQuery, kActualSeqLengthsKv,
                                              kSinks};
constexpr int32_t kTile = Row656::kTile;
constexpr int32_t kRowBytes = Row656::kBytes;

bool check_format(const gert::RuntimeAttrs& attributes) {
    const auto is = [&](const char* name, Attribute attribute, int64_t allowed, const char* meaning) {
        const int64_t given = *attributes.GetInt(attribute);
        return given == allowed || refuse(name, " is ", given, "; allowed: ", allowed, meaning);
    };
    return is("key_quant_mode", kKeyQuantMode, 2, " (a scale for each tile of a row)") &&
           is("value_quant_mode", kValueQuantMode, 2, " (a scale for each tile of a row)") &&
           is("attention_mode", kAttentionMode, 2, " (absorbed MLA)") &&
           is("quant_scale_repo_mode", kQuantScaleRepoMode, 1, " (the scales lie in the rows)") &&
           is("tile_size", kTileSize, kTile, "") && is("rope_head_dim", kRopeHeadDim, kRopeDim, "");
}

bool check_rows(const gert::TilingContext& context, IndexedProblem& problem) {
    const gert::Shape& query = *shape_of(context, kQuery);
    const gert::Shape& key = *shape_of(context, kKey);
    problem.key_heads = 1;
    problem.heads_per_group = last_dim(without_last_axis(query));
    problem.head_dim = kLatentDim;
    problem.rope_dim = kRopeDim;
    problem.packed = indexed::packed_row<Row656>(element_of(context.GetInputDesc(kKey)), false);
    if (last_dim(query) != kLatentDim + kRopeDim) {
        return refuse("query has a head width of ", last_dim(query), "; allowed: ", kLatentDim + kRopeDim,
                      ", the latent and then the rope part");
    }
    if (last_dim(key) != kRowBytes || last_dim(without_last_axis(key)) != 1) {
        return refuse("key has shape ", key, "; allowed: one head of ", kRowBytes, " bytes");
    }
    return check_range("query's number of heads", problem.heads_per_group, 1, kMaxIndexedGroup);
}

}  // namespace

bool check_arguments(const gert::TilingContext& context, IndexedProblem& problem) {
    const gert::RuntimeAttrs& attributes = *context.GetAttrs();
    if (!check_format(attributes) || !indexed::check_batch(context, kPlaces, problem) ||
        !check_rows(context, problem) || !indexed::check_lists(context, kPlaces, problem) ||
        !check_page_stride("key_page_stride", *attributes.GetInt(kKeyPageStride), problem.sequences,
                           problem.sequences.page_size * kRowBytes, problem.page_strides.key)) {
        return false;
    }
    problem.page_strides.value = problem.page_strides.key;
    return true;
}

bool check_values(const IndexedProblem& problem, const InputData& data) {
    return indexed::check_listed_values(problem, kPlaces, data);
}

ge::graphStatus infer_shape(gert::InferShapeContext* context) {
    return indexed::infer_listed_shapes(*context, kLatentDim);
}

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context) {
    return indexed::infer_dtypes(*context, kSoftmaxSum + 1);
}

ge::graphStatus tile(gert::TilingContext* context) { return indexed::tile_lists(*context, check_arguments); }

}  // namespace aa_kv_quant_sparse_flash_attention
}  // namespace aa
