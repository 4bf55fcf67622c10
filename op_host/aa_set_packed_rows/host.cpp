#include "host.h"

#include "../../op_kernel/common/packed_rows.h"
#include "../common/cache_write.h"
#include "../common/row_tiles.h"
#include "../common/tensors.h"

namespace aa {
namespace aa_set_packed_rows {
namespace {

bool find_layout(const gert::Shape& dst, PackedRowsProblem& problem) {
    const int64_t bytes = dst.GetDimNum() < 2 ? 0 : last_dim(dst);
    if (bytes == Row656::kBytes) {
        problem.latents = Row656::kLatents;
        return true;
    }
    if (bytes != Row640::kBytes) {
        return refuse("dst has shape ", dst, "; allowed: axes that count slots, and a last one of 656 or 640");
    }
    problem.latents = Row640::kLatents;
    return problem.target == Element::kFp8 ||
           refuse("dst has dtype int8; allowed for rows of 640 bytes: float8_e4m3fn");
}

bool check_rows(const char* name, const gert::Shape& shape, int64_t count, int64_t width, const char* content) {
    return (shape.GetDimNum() > 0 && last_dim(shape) == width && shape.GetShapeSize() == count * width) ||
           refuse(name, " has shape ", shape, "; allowed: ", count,
                  " rows, one for each of indices, with a last axis of ", width, " for ", content);
}

}  // namespace

bool check_arguments(const gert::TilingContext& context, PackedRowsProblem& problem) {
    const gert::Shape& dst = *shape_of(context, kDst);
    const gert::Shape* rope = shape_of(context, kRope);
    problem = {};
    problem.source = element_of(context.GetInputDesc(kRows));
    problem.target = element_of(context.GetInputDesc(kDst));
    if (!find_layout(dst, problem) || !read_indices(context, kIndices, kPairs, problem.indices)) return false;
    problem.width = problem.latents + (rope == nullptr ? kRopeDim : 0);
    const int64_t rows = problem.indices.rows;
    const size_t slot_axes = dst.GetDimNum() - 1;
    return check_rows("rows", *shape_of(context, kRows), rows, problem.width,
                      rope == nullptr ? "the latents and the rope part" : "the latents, as rope is given") &&
           (rope == nullptr || check_rows("rope", *rope, rows, kRopeDim, "the rope part")) &&
           count_slots(dst, slot_axes, problem.indices) &&
           map_slots("dst_page_stride", *context.GetAttrs()->GetInt(kDstPageStride), dst, slot_axes, ge::DT_INT8,
                     problem.slots);
}

bool check_values(const PackedRowsProblem& problem, const InputData& data) {
    return check_slots(problem.indices, data.bytes(kIndices));
}

ge::graphStatus infer_shape(gert::InferShapeContext* context) {
    *context->GetOutputShape(kDstOut) = *context->GetInputShape(kDst);
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context) {
    return context->SetOutputDataType(kDstOut, context->GetInputDataType(kDst));
}

ge::graphStatus tile(gert::TilingContext* context) {
    auto* tiling = context->GetTilingData<AaSetPackedRowsTiling>();
    if (tiling == nullptr || !check_arguments(*context, tiling->problem)) return ge::GRAPH_FAILED;
    const PackedRowsProblem& problem = tiling->problem;
    tiling->types = quantised_types(problem.source, problem.target);
    return launch_slot_owners(*context, problem.indices.rows, problem.latents * kQuantisingCost);
}

}  // namespace aa_set_packed_rows
}  // namespace aa
