// What all register instructions share: the vector function that they belong to, and its time.
#pragma once

#include "ascendsim/register_isa.h"
#include "vector_unit.h"

namespace ascendsim {

// The vendor publishes each instruction's cycles, and which of them can run two at a time.
struct StepCost {
    double load = 0;
    double store = 0;
    double compute = 0;
};
constexpr double kDualIssue = 0.5;

// Adds an instruction to the running vector function, or starts one.
Machine& step(const Call& call, const StepCost& cost);

inline Bytes bytes_in(const VectorRegister& held) {
    return {const_cast<uint8_t*>(held.data), const_cast<uint8_t*>(held.state)};
}

// A lane follows the mask's bit for its first byte.
inline bool is_on(const VectorRegister* mask, int64_t byte) { return mask == nullptr || mask->data[byte] != 0; }
inline bool is_known(const VectorRegister* mask, int64_t byte) {
    return mask == nullptr || mask->state[byte] == kDefined;
}

// A result, kept apart until all sources have been read. It starts as zeros.
struct Lanes256 {
    Lanes256() { bytes().mark(kRepeatBytes, true); }
    Bytes bytes() { return {data, state}; }
    void write_to(VectorRegister& dst) { bytes_in(dst).assign(bytes(), kRepeatBytes); }

    alignas(64) uint8_t data[kRepeatBytes] = {};
    alignas(64) uint8_t state[kRepeatBytes];
};

}  // namespace ascendsim
