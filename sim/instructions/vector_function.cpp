#include "vector_function.h"

namespace ascendsim {
namespace {

// A cycle reads two vectors from UB, or reads one and writes one. Arithmetic runs beside that.
double open_cycles(const VectorFunction& function) {
    return std::max(
        {(function.load_cycles + function.store_cycles) / 2, function.store_cycles, function.compute_cycles});
}

void start_stretch(VectorFunction& function, double finished_cycles) {
    function.finished_cycles = finished_cycles;
    function.load_cycles = function.store_cycles = function.compute_cycles = 0;
}

}  // namespace

VectorRegister::VectorRegister() {  // NOLINT(cppcoreguidelines-pro-type-member-init): poison() fills it.
    bytes_in(*this).poison(kRepeatBytes);
    ++Machine::current().core->function.live_registers;
}

VectorRegister::VectorRegister(const VectorRegister& other) : VectorRegister() { *this = other; }

VectorRegister::~VectorRegister() {
    VectorFunction& function = Machine::current().core->function;
    if (--function.live_registers == 0) function.id = 0;
}

Machine& step(const Call& call, const StepCost& cost) {
    Machine& machine = Machine::current();
    VectorFunction& function = machine.core->function;
    if (function.id == 0 || function.id != machine.running.id) {
        machine.issue(call, Pipe::kVector);
        function.id = machine.running.id;
        function.steps = 0;
        function.stores.clear();
        start_stretch(function, 0);
    }
    machine.running.label = machine.labels.number_of(call);
    machine.options.stop_if_interrupted();
    if (++function.steps > machine.options.max_instructions) machine.report_runaway();
    function.load_cycles += cost.load;
    function.store_cycles += cost.store;
    function.compute_cycles += cost.compute;
    Instruction& record = machine.core->records.back();
    charge_vector(machine, record, function.finished_cycles + open_cycles(function),
                  record.bytes + static_cast<int64_t>(cost.store > 0 ? kRepeatBytes : 0));
    return machine;
}

void memory_barrier(const Call& call, bool orders_stores) {
    const Machine& machine = step(call, {});
    VectorFunction& function = machine.core->function;
    start_stretch(function, function.finished_cycles + open_cycles(function) + machine.chip.vector_drain);
    if (orders_stores) function.stores.clear();
}

}  // namespace ascendsim
