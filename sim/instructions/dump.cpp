// A kernel's aids to debugging.
#include <cstdio>

#include "../core/machine.h"
#include "arithmetic.h"

namespace ascendsim {

int64_t count_instructions(const Call& call) {
    Machine& machine = Machine::current();
    machine.issue(call, Pipe::kScalar, Instruction::Kind::kWait);
    return static_cast<int64_t>(machine.running.id);
}

void dump(const Call& call, const Address& from, uint32_t tag, int64_t count, int64_t per_line) {
    Machine& machine = Machine::current();
    machine.issue(call, Pipe::kScalar, Instruction::Kind::kWait);
    if (from.type >= DType::kBit) not_implemented(call, "DumpTensor of this type");
    const Place place = machine.locate(from, 1);
    const int64_t element = size_of(from.type);
    if (place.offset < 0 || place.offset + count * element > place.storage->region.bytes) {
        machine.fail("out of range", text("dumpSize reaches past the end of ", place.storage->region.name));
    }
    const Bytes values = place.storage->at(place.offset, count * element);
    std::string lines = text("DumpTensor: desc=", tag, ", addr=", place.offset, ", data_type=", from.type,
                             ", position=", from.memory, ", dump_size=", count, ", core=", machine.core->name, "\n");
    for (int64_t i = 0; i < count; ++i) {
        const std::string value =
            visit_type(from.type, [&](auto zero) { return text(+values.get<decltype(zero)>(i)); });
        const bool ends_line = (i + 1) % per_line == 0 || i + 1 == count;
        lines += text(i % per_line == 0 ? "[" : "", (values + i * element).defined(element) ? value : "undefined",
                      ends_line ? "]\n" : ", ");
    }
    std::fputs(lines.c_str(), stdout);
    std::fflush(stdout);
}

}  // namespace ascendsim
