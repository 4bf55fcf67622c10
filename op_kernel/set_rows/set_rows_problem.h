// A set_rows call whose arguments have passed the checks. Plain data, shared by the host and the device.
#pragma once

#include "../common/element.h"

namespace aa {

// Where a tensor keeps each slot.
struct SlotMap {
    int64_t slot_bytes;
    int64_t slots_per_page;  // 0 if the pages follow each other without a gap.
    int64_t page_bytes;
};

// A row is `lines` lines of `width` elements, and each line has a scale. Without scales a row is one line.
// Rows that keep their dtype are described as bytes, from kInt8 to kInt8.
struct SetRowsProblem {
    int64_t rows;
    int64_t slots;
    int64_t lines;
    int64_t width;
    SlotMap values;
    SlotMap scales;
    Element source;
    Element target;
    Element scale;  // kAbsent, kFloat or kHalf.
    int32_t index_bytes;
};

}  // namespace aa
