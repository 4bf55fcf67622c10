// Writes to global memory that combine with what is there.
#pragma once

#include "../core/machine.h"

namespace ascendsim {

// `op` is not kNone.
void combine(AtomicOp op, DType type, const Bytes& into, const Bytes& from, int64_t bytes);

// A copy's writes, under the core's atomic mode.
class Writer {
public:
    Writer(Machine& machine, const Address& dst);

    void write(const Place& place, int64_t offset, const Bytes& from, int64_t count) const {
        const Bytes to = machine_.write(place, offset, count);
        op_ == AtomicOp::kNone ? to.assign(from, count) : combine(op_, type_, to, from, count);
    }

private:
    Machine& machine_;
    AtomicOp op_ = AtomicOp::kNone;
    DType type_ = DType::kNone;
};

}  // namespace ascendsim
