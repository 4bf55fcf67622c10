#include "atomics.h"

#include "arithmetic.h"

namespace ascendsim {

void combine(AtomicOp op, DType type, const Bytes& into, const Bytes& from, int64_t bytes) {
    visit_type(type, [&](auto zero) {
        using T = decltype(zero);
        constexpr int64_t kElement = sizeof(T);
        for (int64_t i = 0; i < bytes / kElement; ++i) {
            const T old = into.get<T>(i);
            const T given = from.get<T>(i);
            T result = (given > old) == (op == AtomicOp::kMax) ? given : old;
            if constexpr (std::is_integral_v<T>) {
                if (op == AtomicOp::kAdd) __builtin_add_overflow(old, given, &result);
            } else if (op == AtomicOp::kAdd) {
                result = old + given;
            }
            const Bytes element = into + i * kElement;
            std::memcpy(element.data, &result, kElement);
            element.mark(kElement, element.defined(kElement) && (from + i * kElement).defined(kElement));
        }
    });
}

Writer::Writer(Machine& machine, const Address& dst) : machine_(machine) {
    if (dst.memory != Memory::kGlobal) return;
    op_ = static_cast<AtomicOp>(machine.core->state(Register::kAtomicOp).value);
    if (op_ == AtomicOp::kNone) return;
    type_ = static_cast<DType>(read_register(machine.labels[machine.running.label], Register::kAtomicType));
    machine.running.is_atomic = 1;
    if (type_ == dst.type) return;
    const RegisterState& mode = machine.core->state(Register::kAtomicOp);
    machine.report("state", text("this writes ", dst.type, " while atomic mode is on for ", type_, "\n  set by ",
                                 machine.describe(mode.set_by, *machine.core)));
}

}  // namespace ascendsim
