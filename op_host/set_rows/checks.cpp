#include "../common/cache_write.h"
#include "../common/tensors.h"
#include "host.h"

namespace aa {
namespace set_rows {
namespace {

ge::DataType dtype_of(const gert::TilingContext& context, Input input) {
    return context.GetOptionalInputDesc(input)->GetDataType();
}

// Finds how many of dst's axes count slots, at most `axes`. The others make up a row.
bool find_slot_axes(const gert::Shape& dst, const gert::Shape& rows, int64_t count, size_t& axes) {
    while (count * product_of_axes(dst, axes, dst.GetDimNum()) != rows.GetShapeSize()) {
        if (axes-- == 0) {
            return refuse("rows has shape ", rows, "; allowed: ", count,
                          " rows, one for each of indices, as wide as some last axes of dst, which has shape ", dst);
        }
    }
    return true;
}

// Floating rows must be quantised for int8, and may be for fp8.
bool check_scales(const gert::TilingContext& context, const gert::Shape& dst, bool& quantises) {
    const gert::Shape* scales = shape_of(context, kScales);
    const ge::DataType target = dtype_of(context, kDst);
    const bool narrows = target != dtype_of(context, kRows);
    const bool needs_scales = narrows && target == ge::DT_INT8;
    quantises = *scales != gert::Shape({0}) || (needs_scales && *scales == without_last_axis(dst));
    if (!quantises) {
        return !needs_scales || refuse("scales is None; allowed with an int8 dst and floating rows: a tensor of shape ",
                                       without_last_axis(dst));
    }
    if (!narrows || (target != ge::DT_INT8 && target != ge::DT_FLOAT8_E4M3FN)) {
        return refuse("scales is a tensor; allowed: only with an int8 or fp8 dst and wider floating rows");
    }
    return check_shape("scales", scales, without_last_axis(dst), ", which is dst's without its last axis");
}

}  // namespace

bool check_arguments(const gert::TilingContext& context, SetRowsProblem& problem) {
    const gert::Shape& dst = *shape_of(context, kDst);
    const ge::DataType target = dtype_of(context, kDst);
    const ge::DataType source = dtype_of(context, kRows);
    bool quantises = false;
    if (!check_has_axes("dst", dst) || !check_scales(context, dst, quantises)) return false;

    problem = {};
    size_t slot_axes = dst.GetDimNum() - (quantises ? 1 : 0);
    if (!read_indices(context, kIndices, kPairs, problem.indices) ||
        !find_slot_axes(dst, *shape_of(context, kRows), problem.indices.rows, slot_axes) ||
        !count_slots(dst, slot_axes, problem.indices)) {
        return false;
    }
    problem.source = source == target ? Element::kInt8 : element_of(source);
    problem.target = source == target ? Element::kInt8 : element_of(target);
    const gert::RuntimeAttrs& attributes = *context.GetAttrs();
    if (!map_slots("dst_page_stride", *attributes.GetInt(kDstPageStride), dst, slot_axes, target, problem.values)) {
        return false;
    }
    if (!quantises) {
        problem.lines = 1;
        problem.width = problem.values.slot_bytes / (source == target ? 1 : ge::GetSizeByDataType(target));
        return true;
    }
    problem.lines = product_of_axes(dst, slot_axes, dst.GetDimNum() - 1);
    problem.width = last_dim(dst);
    problem.scale = element_of(dtype_of(context, kScales));
    return map_slots("scales_page_stride", *attributes.GetInt(kScalesPageStride), without_last_axis(dst), slot_axes,
                     dtype_of(context, kScales), problem.scales);
}

bool check_values(const SetRowsProblem& problem, const InputData& data) {
    return check_slots(problem.indices, data.bytes(kIndices));
}

}  // namespace set_rows
}  // namespace aa
