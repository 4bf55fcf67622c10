// What the host decides for the pieces that the gradient kernels share. Plain data, shared by the host and the device.
#pragma once

#include "../element.h"

namespace aa {
namespace gradients {

constexpr int32_t kTileSide = 128;  // Of an operand of the cube, at most.

// In a fixed order, the other cores may still read one round's parcel while the next two are filled.
constexpr int32_t kParcelSlots = 3;
constexpr int32_t kListSlots = 2;
constexpr int32_t kListsAtOnce = 8;

// The keys' gradients add up in fp32, with a row for each key and key head.
struct KeySumsTiling {
    int64_t rows;
    int32_t width;        // A multiple of 16.
    int32_t parcel_rows;  // A multiple of 8.
    Element parcel_element;
    int32_t ordered;
    // The rest follows from those.
    int32_t list_words;
    uint32_t lists;  // A byte address in UB.
    int64_t sums_offset;
    int64_t parcels_offset;
    int64_t parcel_bytes;
    int64_t lists_offset;
};

}  // namespace gradients
}  // namespace aa
