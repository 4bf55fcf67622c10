// What all register instructions share: the vector function that they belong to, and its time.
#pragma once

#include "arithmetic.h"
#include "ascendsim/register_isa.h"
#include "vector_unit.h"

namespace ascendsim {

// The vendor publishes each instruction's cycles, and which of them can run two at a time.
struct StepCost {
    double load = 0;  // In vectors, of which a cycle reads two.
    double store = 0;
    double compute = 0;
};
constexpr double kDualIssue = 0.5;

// Adds an instruction to the running vector function, or starts one. Its inputs may be null.
Machine& step(const Call& call, const StepCost& cost, std::initializer_list<const VectorRegister*> inputs = {});

// The running step's accesses to UB. They also report a missing LocalMemBar.
Bytes load_into(const VectorRegister& held, Machine& machine, const Place& place, int64_t offset, int64_t count);
Bytes store_from(const VectorRegister& held, Machine& machine, const Place& place, int64_t offset, int64_t count);

inline bool is_integer(DType type) {
    return visit_type(type, [](auto zero) { return std::is_integral_v<decltype(zero)>; });
}

inline Bytes bytes_in(const VectorRegister& held) {
    return {const_cast<uint8_t*>(held.data), const_cast<uint8_t*>(held.state)};
}

// The running step's result goes to this register.
inline Bytes result_in(VectorRegister& dst) {
    dst.newest_load = Machine::current().core->function.newest_input;
    return bytes_in(dst);
}

// A lane follows the mask's bit for its first byte.
inline bool is_on(const VectorRegister* mask, int64_t byte) { return mask == nullptr || mask->data[byte] != 0; }
inline bool is_known(const VectorRegister* mask, int64_t byte) {
    return mask == nullptr || mask->state[byte] == kDefined;
}

// Each lane of the mask takes the bit that bit_of(lane) names.
template <typename BitOf>
void spread_bits(VectorRegister& mask, const Bytes& bits, const BitOf& bit_of) {
    const Bytes to = result_in(mask);
    for (int64_t lane = 0; lane < kRepeatBytes; ++lane) {
        const int64_t bit = bit_of(lane);
        to.data[lane] = bits.data[bit / 8] >> (bit % 8) & 1U;
        to.state[lane] = bits.state[bit / 8];
    }
}

// A result, kept apart until all sources have been read. It starts as zeros.
struct Lanes256 {
    Lanes256() { bytes().mark(kRepeatBytes, true); }
    Bytes bytes() { return {data, state}; }
    void write_to(VectorRegister& dst) { result_in(dst).assign(bytes(), kRepeatBytes); }

    alignas(64) uint8_t data[kRepeatBytes] = {};
    alignas(64) uint8_t state[kRepeatBytes] = {};
};

}  // namespace ascendsim
