#include "cache_write.h"

#include <cmath>

#include "launch_plan.h"
#include "tensors.h"

namespace aa {
namespace {

// Slots go to cores by their remainder. With an odd prime, slots a page or a sequence apart still reach every core.
int64_t odd_prime_up_to(int64_t limit) {
    for (const int64_t prime : {71, 67, 61, 59, 53, 47, 43, 41, 37, 31, 29, 23, 19, 17, 13, 11, 7, 5, 3}) {
        if (prime <= limit) return prime;
    }
    return 1;
}

bool check_index(int64_t index, int64_t row, int64_t count, const char* what) {
    return (index >= -1 && index < count) || refuse("indices holds ", index, " for row ", row, "; allowed: -1..",
                                                    count - 1, ", as dst has ", count, what);
}

}  // namespace

int64_t product_of_axes(const gert::Shape& shape, size_t begin, size_t end) {
    int64_t result = 1;
    for (size_t axis = begin; axis < end; ++axis) result *= shape.GetDim(axis);
    return result;
}

bool read_indices(const gert::TilingContext& context, size_t input, size_t pairs_attribute, SlotList& list) {
    const gert::Shape& shape = *shape_of(context, input);
    const bool* pairs = context.GetAttrs()->GetBool(pairs_attribute);
    list.numbers = pairs != nullptr && *pairs ? 2 : 1;
    if (list.numbers == 2 && shape != gert::Shape({0}) && (shape.GetDimNum() == 0 || last_dim(shape) != 2)) {
        return refuse("indices has shape ", shape, "; allowed with pairs: a last axis of 2, for a page and a row");
    }
    list.rows = shape.GetShapeSize() / list.numbers;
    list.index_bytes = ge::GetSizeByDataType(context.GetOptionalInputDesc(input)->GetDataType());
    return true;
}

bool count_slots(const gert::Shape& dst, size_t slot_axes, SlotList& list) {
    if (list.numbers == 1) {
        list.limit = product_of_axes(dst, 0, slot_axes);
        return true;
    }
    if (slot_axes < 2) {
        return refuse("dst has shape ", dst, "; allowed with pairs: axes for pages and their rows, before a row's own");
    }
    list.limit = dst.GetDim(0);
    list.page_size = product_of_axes(dst, 1, slot_axes);
    return true;
}

bool map_slots(const char* name, int64_t page_stride, const gert::Shape& shape, size_t slot_axes, ge::DataType dtype,
               SlotMap& map) {
    const int64_t bytes = ge::GetSizeByDataType(dtype);
    map = {product_of_axes(shape, slot_axes, shape.GetDimNum()) * bytes, 0, 0};
    if (page_stride == -1) return true;
    if (slot_axes == 0) return refuse(name, " is ", page_stride, "; allowed where one row fills the tensor: -1");
    // Pages that overlap would be written by several cores at once.
    if (!check_range(name, page_stride, product_of_axes(shape, 1, shape.GetDimNum()), INT64_MAX / bytes)) return false;
    map.slots_per_page = product_of_axes(shape, 1, slot_axes);
    map.page_bytes = page_stride * bytes;
    return true;
}

bool check_slots(const SlotList& list, const void* indices) {
    const bool pairs = list.numbers == 2;
    for (int64_t row = 0; row < list.rows; ++row) {
        if (!check_index(index_at(list, indices, row * list.numbers), row, list.limit, pairs ? " pages" : " slots") ||
            (pairs && !check_index(index_at(list, indices, 2 * row + 1), row, list.page_size, " rows in a page"))) {
            return false;
        }
    }
    return true;
}

// Each further core adds to the launch and takes from every core's share, so the best number grows as a square root.
ge::graphStatus launch_slot_owners(gert::TilingContext& context, int64_t rows, double row_cost) {
    const platform_ascendc::PlatformAscendC platform(context.GetPlatformInfo());
    // The 950 starts a core about ten times as fast.
    const double core_cost = platform.GetCurNpuArch() == NpuArch::DAV_3510 ? 512 : 6144;
    const auto useful = static_cast<int64_t>(std::sqrt(static_cast<double>(rows) * row_cost / core_cost));
    LaunchPlan plan(context);
    return plan.launch(odd_prime_up_to(std::min({plan.vectors(), useful, rows})), 0);
}

}  // namespace aa
