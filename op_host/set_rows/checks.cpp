#include "../common/tensors.h"
#include "host.h"

namespace aa {
namespace set_rows {
namespace {

int64_t product(const gert::Shape& shape, size_t begin, size_t end) {
    int64_t result = 1;
    for (size_t axis = begin; axis < end; ++axis) result *= shape.GetDim(axis);
    return result;
}

ge::DataType dtype_of(const gert::TilingContext& context, Input input) {
    return context.GetOptionalInputDesc(input)->GetDataType();
}

// Finds how many of dst's axes count slots, at most `axes`. The others make up a row.
bool find_slot_axes(const gert::Shape& dst, const gert::Shape& rows, int64_t count, size_t& axes) {
    while (count * product(dst, axes, dst.GetDimNum()) != rows.GetShapeSize()) {
        if (axes-- == 0) {
            return refuse("rows has shape ", rows, "; allowed: ", count,
                          " rows, one for each of indices, as wide as some last axes of dst, which has shape ", dst);
        }
    }
    return true;
}

bool map_slots(const char* name, int64_t page_stride, const gert::Shape& shape, size_t slot_axes, ge::DataType dtype,
               SlotMap& map) {
    const int64_t bytes = ge::GetSizeByDataType(dtype);
    map = {product(shape, slot_axes, shape.GetDimNum()) * bytes, 0, 0};
    if (page_stride == -1) return true;
    if (slot_axes == 0) return refuse(name, " is ", page_stride, "; allowed where one row fills the tensor: -1");
    // Pages that overlap would be written by several cores at once.
    if (!check_range(name, page_stride, product(shape, 1, shape.GetDimNum()), INT64_MAX / bytes)) return false;
    map.slots_per_page = product(shape, 1, slot_axes);
    map.page_bytes = page_stride * bytes;
    return true;
}

bool check_scales(const gert::TilingContext& context, const gert::Shape& dst, bool quantises) {
    const gert::Shape* scales = shape_of(context, kScales);
    if (*scales == gert::Shape({0}) && !(quantises && *scales == without_last_axis(dst))) {
        return !quantises || refuse("scales is None; allowed with an int8 dst and floating rows: a tensor of shape ",
                                    without_last_axis(dst));
    }
    if (!quantises) return refuse("scales is a tensor; allowed: only with an int8 dst and floating rows");
    return check_shape("scales", scales, without_last_axis(dst), ", which is dst's without its last axis");
}

}  // namespace

bool check_arguments(const gert::TilingContext& context, SetRowsProblem& problem) {
    const gert::Shape& dst = *shape_of(context, kDst);
    const ge::DataType target = dtype_of(context, kDst);
    const ge::DataType source = dtype_of(context, kRows);
    const bool quantises = target == ge::DT_INT8 && source != target;
    if (!check_has_axes("dst", dst) || !check_scales(context, dst, quantises)) return false;

    problem = {};
    problem.rows = shape_of(context, kIndices)->GetShapeSize();
    size_t slot_axes = dst.GetDimNum() - (quantises ? 1 : 0);
    if (!find_slot_axes(dst, *shape_of(context, kRows), problem.rows, slot_axes)) return false;
    problem.slots = product(dst, 0, slot_axes);
    problem.index_bytes = ge::GetSizeByDataType(dtype_of(context, kIndices));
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
    problem.lines = product(dst, slot_axes, dst.GetDimNum() - 1);
    problem.width = last_dim(dst);
    problem.scale = element_of(dtype_of(context, kScales));
    return map_slots("scales_page_stride", *attributes.GetInt(kScalesPageStride), without_last_axis(dst), slot_axes,
                     dtype_of(context, kScales), problem.scales);
}

bool check_values(const SetRowsProblem& problem, const InputData& data) {
    for (int64_t row = 0; row < problem.rows; ++row) {
        const int64_t slot = slot_at(problem, data.bytes(kIndices), row);
        if (slot < -1 || slot >= problem.slots) {
            return refuse("indices holds ", slot, " for row ", row, "; allowed: -1..", problem.slots - 1,
                          ", as dst has ", problem.slots, " slots");
        }
    }
    return true;
}

}  // namespace set_rows
}  // namespace aa
