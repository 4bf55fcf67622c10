// What the vector unit computes on each lane, and for which types.
#pragma once

#include <tuple>

#include "ascendsim/capabilities.h"
#include "ascendsim/isa.h"

namespace ascendsim {

// One repeat, gathered into dense arrays. Bits take a byte each.
struct LaneArrays {
    void* dst;
    const void* src0;
    const void* src1;
    const uint8_t* selector;
    int64_t count;
    int64_t first_index;
};

using LaneFunction = void (*)(const VectorInstruction&, const LaneArrays&);

// Null if the chip lacks the operation for these types or this mode.
LaneFunction find_lane_function(const VectorInstruction& instruction, const Capabilities& chip);
LaneFunction find_cast(const VectorInstruction& instruction, const Capabilities& chip);

template <DType kType>
using TypeOf =
    std::tuple_element_t<static_cast<size_t>(kType), std::tuple<int8_t, uint8_t, int16_t, uint16_t, Half, Bf16, int32_t,
                                                                uint32_t, float, int64_t, uint64_t>>;

template <typename Visit>
auto visit_type(DType type, const Visit& visit) {
    switch (type) {
        case DType::kInt8:
            return visit(int8_t{});
        case DType::kUint8:
            return visit(uint8_t{});
        case DType::kInt16:
            return visit(int16_t{});
        case DType::kUint16:
            return visit(uint16_t{});
        case DType::kHalf:
            return visit(Half{});
        case DType::kBf16:
            return visit(Bf16{});
        case DType::kInt32:
            return visit(int32_t{});
        case DType::kUint32:
            return visit(uint32_t{});
        case DType::kInt64:
            return visit(int64_t{});
        case DType::kUint64:
            return visit(uint64_t{});
        default:
            return visit(float{});
    }
}

}  // namespace ascendsim
