// The checks and the tiling that the cache writes share.
#pragma once

#include "exe_graph/runtime/tiling_context.h"
#include "slots.h"

namespace aa {

int64_t product_of_axes(const gert::Shape& shape, size_t begin, size_t end);

// The two steps that fill a list. The first `slot_axes` axes of dst count slots.
bool read_indices(const gert::TilingContext& context, size_t input, size_t pairs_attribute, SlotList& list);
bool count_slots(const gert::Shape& dst, size_t slot_axes, SlotList& list);

bool map_slots(const char* name, int64_t page_stride, const gert::Shape& shape, size_t slot_axes, ge::DataType dtype,
               SlotMap& map);

bool check_slots(const SlotList& list, const void* indices);

// Launches as many cores as pay. A row's cost is in elements that are converted.
ge::graphStatus launch_slot_owners(gert::TilingContext& context, int64_t rows, double row_cost);

constexpr double kQuantisingCost = 4;  // Of an element.

}  // namespace aa
