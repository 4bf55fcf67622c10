// Loads and stores by the scalar unit, and its data cache.
#include "atomics.h"

namespace ascendsim {
namespace {

constexpr int64_t kLineBytes = 64;
constexpr size_t kCacheLines = 512;

uint64_t line_number(const Place& place) { return (place.storage->model_address + place.offset) / kLineBytes; }

uint64_t& recent_line(Core& core, uint64_t line) {
    core.recent_lines.resize(kCacheLines, ~uint64_t{0});
    // Regions start far apart, on the same cache index; the high bits spread them as ways would.
    return core.recent_lines[(line + (line >> 15) * 61) % kCacheLines];
}

Transfer transfer_of(uint64_t line) { return {line * kLineBytes, 0, kLineBytes, 1, false, false, Memory::kUb}; }

Place begin_access(Machine& machine, const Call& call, const Address& address, int64_t bytes, int global_agent) {
    const bool is_global = address.memory == Memory::kGlobal;
    Instruction& instruction =
        machine.issue_as(call, Pipe::kScalar, Instruction::Kind::kWork, is_global ? global_agent : 0);
    instruction.cycles = static_cast<float>(machine.chip.scalar_access_cycles);
    instruction.bytes = bytes;
    if (!is_global) return machine.locate_in(Memory::kUb, address, bytes);

    const Place place = machine.locate(address, bytes);
    const uint64_t line = line_number(place);
    if (std::exchange(recent_line(*machine.core, line), line) != line) instruction.transfer = transfer_of(line);
    return place;
}

// Calls visit(stamp, a bit for each byte of the line) for its last writes, except this core's through its cache.
template <typename Visit>
void for_each_outside_write(const Machine& machine, const CachedLine& line, const Visit& visit) {
    for (int64_t at = 0; at < kLineBytes && line.offset + at < line.storage->region.bytes; at += kBlockBytes) {
        Machine::for_each_write(*line.storage, (line.offset + at) / kBlockBytes, [&](Stamp by, uint32_t bytes) {
            const bool is_own = core_of(by) == machine.core->index && local_agent_of(by) >= kBlocking;
            if (!is_own) visit(by, uint64_t{bytes} << at);
        });
    }
}

// Brings the line into the cache, and reports if it was there with an old copy of any of the `used` bytes.
CachedLine& use_line(Machine& machine, const Place& place, uint64_t used, const char* consequence) {
    const CachedLine fresh{place.storage, place.offset / kLineBytes * kLineBytes, machine.running, 0, false};
    const auto [found, is_new] = machine.core->cached_lines.try_emplace(line_number(place), fresh);
    CachedLine& line = found->second;
    const bool was_there = !is_new;
    for_each_outside_write(machine, line, [&](Stamp by, uint64_t bytes) {
        if (!was_there) {
            if (machine.core->clock(Pipe::kScalar)[by.agent] < by.id) line.raced_bytes |= bytes;
            return;
        }
        const uint64_t stale = bytes & used & (by.id > line.filled_by.id ? bytes : line.raced_bytes);
        if (stale == 0 || !machine.options.check_races) return;
        machine.report(
            "stale",
            text("the data cache may hold an old copy of byte ", line.offset + __builtin_ctzll(stale), " of ",
                 line.storage->region.name, consequence, "\n  cached by ", machine.describe(line.filled_by),
                 "\n  changed by ", machine.describe(by), "\n  used by ", machine.describe(machine.running),
                 "\n  Call DataCacheCleanAndInvalid on this 64-byte line after the change."),
            {by, machine.running});
    });
    return line;
}

uint64_t bytes_in_line(const Place& place, int64_t count) {
    return ((uint64_t{1} << count) - 1) << place.offset % kLineBytes;
}

void claim(Machine& machine, const CachedLine& line) {
    machine.track(*line.storage, line.offset, std::min(kLineBytes, line.storage->region.bytes - line.offset), true);
}

// Values cannot be followed through scalar code, so an undefined one is stopped here.
void take_value(Machine& machine, const Place& place, const Bytes& source, void* value, int64_t bytes) {
    if (machine.options.check_uninitialised && !source.defined(bytes)) {
        machine.report("uninitialised", text("byte ", place.offset, " of ", place.storage->region.name,
                                             " depends on memory that was never written"));
    }
    std::memcpy(value, source.data, bytes);
}

void put_value(const Bytes& target, const void* value, int64_t bytes) {
    std::memcpy(target.data, value, bytes);
    target.mark(bytes, true);
}

}  // namespace

void scalar_load(const Call& call, const Address& from, void* value, int64_t bytes) {
    Machine& machine = Machine::current();
    const Place place = begin_access(machine, call, from, bytes, kBlocking);
    const Bytes source = machine.read(place, 0, bytes);
    if (from.memory == Memory::kGlobal) {
        if (!place.storage->read_only()) use_line(machine, place, bytes_in_line(place, bytes), "");
        machine.core->block_on(machine.running.id);
    }
    take_value(machine, place, source, value, bytes);
}

void scalar_store(const Call& call, const Address& to, const void* value, int64_t bytes) {
    Machine& machine = Machine::current();
    const Place place = begin_access(machine, call, to, bytes, kCachedStores);
    const Bytes target = machine.write(place, 0, bytes);
    if (to.memory == Memory::kGlobal) {
        CachedLine& line = use_line(machine, place, ~uint64_t{0}, ", and would write it back");
        line.is_dirty = true;
        claim(machine, line);
    }
    put_value(target, value, bytes);
}

uint64_t update_uncached(const Call& call, const Address& at, Update update, uint64_t value, uint64_t compared) {
    Machine& machine = Machine::current();
    Instruction& instruction = machine.issue_as(call, Pipe::kScalar, Instruction::Kind::kWork, kBlocking);
    const int64_t bytes = size_of(at.type);
    const Place place = machine.locate(at, bytes);
    instruction.bytes = bytes;
    instruction.transfer = transfer_of(line_number(place));
    machine.running.is_atomic = update > Update::kStore ? 1 : 0;
    const Bytes target = update == Update::kLoad ? machine.read(place, 0, bytes) : machine.write(place, 0, bytes);
    machine.core->block_on(machine.running.id);
    uint64_t old = 0;
    if (update != Update::kStore) take_value(machine, place, target, &old, bytes);
    if (update >= Update::kAdd && update <= Update::kMin) {
        const auto op = static_cast<AtomicOp>(static_cast<int>(update) - static_cast<int>(Update::kStore));
        combine(op, at.type, target, {reinterpret_cast<uint8_t*>(&value), nullptr}, bytes);
    } else if (update != Update::kLoad && (update != Update::kSwapIfEqual || old == compared)) {
        put_value(target, &value, bytes);
    }
    return old;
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

void clean_data_cache(const Call& call, const Address* only) {
    Machine& machine = Machine::current();
    Core& core = *machine.core;
    machine.issue_as(call, Pipe::kScalar, Instruction::Kind::kWork, kBlocking).cycles =
        static_cast<float>(machine.chip.write_latency);
    if (only == nullptr) {
        for (const auto& [number, line] : core.cached_lines) {
            if (line.is_dirty) claim(machine, line);
        }
        core.cached_lines.clear();
        core.recent_lines.clear();
    } else {
        const uint64_t number = line_number(machine.locate(*only, 1));
        const auto line = core.cached_lines.extract(number);
        if (line && line.mapped().is_dirty) claim(machine, line.mapped());
        if (recent_line(core, number) == number) recent_line(core, number) = ~uint64_t{0};
    }
    core.block_on(machine.running.id);
}

}  // namespace ascendsim
