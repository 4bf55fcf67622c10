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

void start_function(Machine& machine, const Call& call) {
    VectorFunction& function = machine.core->function;
    machine.issue(call, Pipe::kVector);
    function.id = machine.running.id;
    function.first_step = function.step;
    function.stores_before_loads = function.stores_before_stores = function.loads_before_stores = function.step;
    start_stretch(function, 0);
}

// Calls visit(block, its history, the running step's access to it).
template <typename Visit>
void for_each_block(Machine& machine, const VectorRegister& held, int64_t begin, int64_t count, const Visit& visit) {
    if (!machine.options.check_races) return;
    VectorFunction& function = machine.core->function;
    if (!function.history) {
        const int64_t blocks = machine.core->buffers[static_cast<int>(Memory::kUb)]->region.bytes / kBlockBytes;
        function.history = std::make_unique<LazyArray<RegisterHistory>>(blocks);
    }
    const uintptr_t identity = reinterpret_cast<uintptr_t>(&held) - (held.is_second ? sizeof(held) : 0);
    for (int64_t at = begin; at < begin + count; at = round_up(at + 1, kBlockBytes)) {
        const int64_t inside = std::min(begin + count, round_up(at + 1, kBlockBytes)) - at;
        const uint32_t bytes = ~0U >> (kBlockBytes - inside) << (at % kBlockBytes);
        visit(at / kBlockBytes, (*function.history)[at / kBlockBytes],
              RegisterAccess{{machine.running, bytes}, function.step, identity});
    }
}

// Accesses through one register keep their order.
bool conflicts(const RegisterAccess& earlier, const RegisterAccess& later, int64_t barrier) {
    return earlier.step >= barrier && (earlier.touch.bytes & later.touch.bytes) != 0 &&
           earlier.held_in != later.held_in;
}

void report_missing_barrier(Machine& machine, int64_t block, Stamp earlier, const char* first, const char* second) {
    if (machine.is_waived_again("race", {earlier, machine.running})) return;
    machine.report("race",
                   text("no LocalMemBar<VEC_", first, ", VEC_", second, "> orders these accesses to UB, at bytes ",
                        block * kBlockBytes, "..", (block + 1) * kBlockBytes, "\n  first ", machine.describe(earlier),
                        "\n  then ", machine.describe(machine.running)),
                   {earlier, machine.running});
}

// A block keeps one access of each kind. It stands for earlier ones too, if nothing could tell them apart.
void remember(const VectorFunction& function, RegisterAccess& last, RegisterAccess access) {
    const int64_t barrier =
        std::max({function.stores_before_loads, function.stores_before_stores, function.loads_before_stores});
    if (last.step >= barrier && last.held_in == access.held_in) {
        if ((last.touch.bytes & ~access.touch.bytes) != 0) access.step = last.step;
        access.touch.bytes |= last.touch.bytes;
    }
    last = access;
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

Machine& step(const Call& call, const StepCost& cost, std::initializer_list<const VectorRegister*> inputs) {
    Machine& machine = Machine::current();
    VectorFunction& function = machine.core->function;
    ++function.step;
    if (function.id == 0 || function.id != machine.running.id) start_function(machine, call);
    machine.running.label = machine.labels.number_of(call);
    machine.options.stop_if_interrupted();
    if (function.step - function.first_step > machine.options.max_instructions) machine.report_runaway();
    function.newest_input = cost.load > 0 ? function.step : 0;
    for (const VectorRegister* input : inputs) {
        if (input != nullptr) function.newest_input = std::max(function.newest_input, input->newest_load);
    }
    function.load_cycles += cost.load;
    function.store_cycles += cost.store;
    function.compute_cycles += cost.compute;
    Instruction& record = machine.core->records.back();
    charge_vector(machine, record, function.finished_cycles + open_cycles(function),
                  record.bytes + static_cast<int64_t>(cost.store > 0 ? kRepeatBytes : 0));
    return machine;
}

Bytes load_into(const VectorRegister& held, Machine& machine, const Place& place, int64_t offset, int64_t count) {
    const Bytes bytes = machine.read(place, offset, count);
    const VectorFunction& function = machine.core->function;
    for_each_block(machine, held, place.offset + offset, count,
                   [&](int64_t block, RegisterHistory& past, const RegisterAccess& load) {
                       if (conflicts(past.store, load, function.stores_before_loads))
                           report_missing_barrier(machine, block, past.store.touch.by, "STORE", "LOAD");
                       remember(function, past.load, load);
                   });
    return bytes;
}

// A store waits for the loads that its value comes from. The reference does not say whether later stores wait with it,
// but the vendor's own attention kernels count on that.
Bytes store_from(const VectorRegister& held, Machine& machine, const Place& place, int64_t offset, int64_t count) {
    const Bytes bytes = machine.write(place, offset, count);
    VectorFunction& function = machine.core->function;
    function.newest_stored_load = std::max(function.newest_stored_load, function.newest_input);
    const int64_t first_open_load = std::max(function.loads_before_stores, function.newest_stored_load + 1);
    const auto check = [&](int64_t block, RegisterHistory& past, const RegisterAccess& store) {
        if (conflicts(past.load, store, first_open_load))
            report_missing_barrier(machine, block, past.load.touch.by, "LOAD", "STORE");
        // A load between two stores is checked against both.
        if (past.load.step < past.store.step && conflicts(past.store, store, function.stores_before_stores))
            report_missing_barrier(machine, block, past.store.touch.by, "STORE", "STORE");
        remember(function, past.store, store);
    };
    for_each_block(machine, held, place.offset + offset, count, check);
    return bytes;
}

void memory_barrier(const Call& call, Accesses earlier, Accesses later) {
    const Machine& machine = step(call, {});
    VectorFunction& function = machine.core->function;
    start_stretch(function, function.finished_cycles + open_cycles(function) + machine.chip.vector_drain);
    if (earlier.stores && later.loads) function.stores_before_loads = function.step;
    if (earlier.stores && later.stores) function.stores_before_stores = function.step;
    if (earlier.loads && later.stores) function.loads_before_stores = function.step;
}

}  // namespace ascendsim
