// What the vector unit computes on each lane, and for which types.
#pragma once

#include <tuple>

#include "ascendsim/capabilities.h"
#include "ascendsim/isa.h"

namespace ascendsim {

// One repeat, gathered into dense arrays. Bits and nibbles take a byte each.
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
// Whether a chip has it or not.
LaneFunction lane_function_for(VectorOp op, DType type, const Capabilities& chip);
// Replaces infinities by the largest number, and NaN by zero, in the types of up to 16 bits.
void saturate(void* values, DType type, int64_t count);
inline bool reads_destination(VectorOp op) {
    return op == VectorOp::kMulAdd || op == VectorOp::kScaleDst || op == VectorOp::kScaleDstRelu;
}
LaneFunction find_cast(const VectorInstruction& instruction, const Capabilities& chip);

#define ROW(cann_name, code, torch_name, bytes, type, name) type,
template <DType kType>
using TypeOf =
    std::tuple_element_t<static_cast<size_t>(kType), std::tuple<OP_RUNTIME_INSTRUCTION_DTYPES(ROW) bool, int4b_t>>;
#undef ROW

template <typename Visit>
auto visit_type(DType type, const Visit& visit) {
    switch (type) {
#define ROW(cann_name, code, torch_name, bytes, type, name) \
    case DType::k##name:                                    \
        return visit(type{});
        OP_RUNTIME_INSTRUCTION_DTYPES(ROW)
#undef ROW
        default:
            return visit(float{});
    }
}

}  // namespace ascendsim
