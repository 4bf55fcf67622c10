// Tiles of whole or partial rows, for the kernels that run on the vector cores alone.
#pragma once

#include "../../op_kernel/row_quantize/row_quantize_tiling.h"
#include "launch_plan.h"

namespace aa {

// Whole repeats of 64 lanes, and at least one.
inline int64_t tile_columns(int64_t width, int64_t most) {
    constexpr int64_t kLanes = 64;
    return std::min(std::max<int64_t>(divide_up(width, kLanes), 1) * kLanes, most);
}

inline row_quantize::Types quantised_types(Element input, Element output) {
    return {input, output, output == Element::kFp8 ? kLargestFp8 : kLargestInt8};
}

}  // namespace aa
