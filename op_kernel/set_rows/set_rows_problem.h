// A set_rows call whose arguments have passed the checks. Plain data, shared by the host and the device.
#pragma once

#include "../common/element.h"
#include "../common/slots.h"

namespace aa {

// A row is `lines` lines of `width` elements, and each line has a scale. Without scales a row is one line.
// Rows that keep their dtype are described as bytes, from kInt8 to kInt8.
struct SetRowsProblem {
    SlotList indices;
    int64_t lines;
    int64_t width;
    SlotMap values;
    SlotMap scales;
    Element source;
    Element target;
    Element scale;  // kAbsent, kFloat or kHalf.
};

}  // namespace aa
