// Loads and stores by the scalar unit.
#include "../core/machine.h"

namespace ascendsim {
namespace {

constexpr int64_t kCacheLineBytes = 64;
constexpr size_t kCacheLines = 512;

Place begin_access(Machine& machine, const Call& call, const Address& address, int64_t bytes, int global_agent) {
    const bool is_global = address.memory == Memory::kGlobal;
    Instruction& instruction =
        machine.issue_as(call, Pipe::kScalar, Instruction::Kind::kWork, is_global ? global_agent : 0);
    instruction.cycles = static_cast<float>(machine.chip.scalar_access_cycles);
    instruction.bytes = bytes;
    if (!is_global) return machine.locate_in(Memory::kUb, address, bytes);

    const Place place = machine.locate(address, bytes);
    const uint64_t line = (place.storage->model_address + place.offset) / kCacheLineBytes;
    auto& cached = machine.core->cached_lines;
    cached.resize(kCacheLines, ~uint64_t{0});
    // Regions start far apart, on the same cache index; the high bits spread them as ways would.
    uint64_t& slot = cached[(line + (line >> 15) * 61) % kCacheLines];
    if (slot != line) instruction.transfer = {line * kCacheLineBytes, 0, kCacheLineBytes, 1, false, false, Memory::kUb};
    slot = line;
    return place;
}

void publish(Core& core, int local_agent) {
    for (Clock& clock : core.clocks) clock[core.agent(local_agent)] = core.latest[local_agent];
}

}  // namespace

void scalar_load(const Call& call, const Address& from, void* value, int64_t bytes) {
    Machine& machine = Machine::current();
    const Place place = begin_access(machine, call, from, bytes, kGlobalLoads);
    const Bytes source = machine.read(place, 0, bytes);
    // Values cannot be followed through scalar code, so an undefined one is stopped here.
    if (machine.options.check_uninitialised && !source.defined(bytes)) {
        machine.fail("uninitialised", text("byte ", place.offset, " of ", place.storage->region.name,
                                           " depends on memory that was never written"));
    }
    std::memcpy(value, source.data, bytes);
    publish(*machine.core, kGlobalLoads);
}

void scalar_store(const Call& call, const Address& to, const void* value, int64_t bytes) {
    Machine& machine = Machine::current();
    const Place place = begin_access(machine, call, to, bytes, kGlobalStores);
    const Bytes target = machine.write(place, 0, bytes);
    if (to.memory == Memory::kGlobal) {
        const int64_t line = place.offset / kCacheLineBytes * kCacheLineBytes;
        machine.track(*place.storage, line, std::min(kCacheLineBytes, place.end - line), true);
    }
    std::memcpy(target.data, value, bytes);
    target.mark(bytes, true);
}

void load_tiling(const Call& call, const void* tiling, void* value, int64_t bytes) {
    Machine& machine = Machine::current();
    Instruction& instruction = machine.issue(call, Pipe::kScalar);
    Address address;
    address.memory = Memory::kGlobal;
    address.base = tiling;
    const Place place = machine.locate(address, 1);
    std::memcpy(value, machine.read(place, 0, bytes).data, bytes);
    instruction.bytes = bytes;
    instruction.transfer = {place.storage->model_address, 0, instruction.bytes, 1, false, false, Memory::kUb};
}

void clean_data_cache(const Call& call) {
    Machine& machine = Machine::current();
    machine.issue(call, Pipe::kScalar).cycles = static_cast<float>(machine.chip.write_latency);
    machine.core->cached_lines.clear();
    publish(*machine.core, kGlobalStores);
}

}  // namespace ascendsim
