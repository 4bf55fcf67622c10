#include "machine.h"

#include "../timing/timeline.h"

namespace ascendsim {
namespace {

thread_local Machine* current_machine = nullptr;

constexpr uint64_t kRegionAlignment = 1 << 21;
// A core runs this many instructions at a time. More would cost memory, and fewer the host's caches.
constexpr int kTurnInstructions = 256;
constexpr uint32_t kBlocksBetweenChecks = 1 << 16;

bool has_pipe(const Core& core, Pipe pipe) {
    if (pipe == Pipe::kVector) return !core.identity.is_cube;
    if (pipe == Pipe::kCube || pipe == Pipe::kMte1 || pipe == Pipe::kFixpipe) return core.identity.is_cube;
    return true;
}

}  // namespace

Machine::Machine(const KernelCall& kernel, const LaunchOptions& launch_options)
    : call(kernel), options(launch_options), chip(find_chip(options.soc, options.figures)) {
    const bool has_cube = call.type != KernelType::kVector && call.type != KernelType::kSyncedVector;
    int vectors = call.type == KernelType::kMixedOneToTwo ? 2 : 1;
    if (call.type == KernelType::kCube || call.type == KernelType::kSyncedCube) vectors = 0;
    if (call.blocks < 1 || call.blocks > 65535) {
        throw Fault(text("parameter: the block count is ", call.blocks, "; allowed: 1..65535"));
    }
    if (call.blocks > 512) throw Fault(text("not implemented: more than 512 blocks (", call.blocks, ")"));
    for (int group = 0; group < call.blocks; ++group) {
        if (has_cube) add_core(true, group, 0, vectors);
        for (int sub_block = 0; sub_block < vectors; ++sub_block) add_core(false, group, sub_block, vectors);
    }
    for (Core& each : cores) each.clocks.fill(Clock(cores.size() * kAgentsPerCore));

    for (const Region& region : call.regions) {
        globals_.emplace_back(region, address_space_bytes_);
        address_space_bytes_ += round_up(region.bytes + 1, kRegionAlignment);
    }
    for (const Waiver& waiver : options.waivers) waived_.push_back({waiver, 0, ""});
}

void Machine::add_core(bool is_cube, int group, int sub_block, int vectors_per_group) {
    Core& added = cores.emplace_back();
    added.index = static_cast<int>(cores.size()) - 1;
    added.group = group;
    const int per_group = is_cube ? 1 : vectors_per_group;
    const int block = group * per_group + sub_block;
    added.name = text(is_cube ? "cube core " : "vector core ", block);
    added.identity = {is_cube, block, call.blocks, sub_block, per_group, call.tiling_key, call.workspace, nullptr};
    added.fiber = std::make_unique<Fiber>([this, &added] { call.body(added.identity.is_cube); });
    const KernelCall::Variables& variables = call.core_local[is_cube ? 1 : 0];
    added.local_variables.assign(variables.begin, variables.end);
}

Machine& Machine::current() {
    if (current_machine == nullptr) throw Fault("AscendC was called outside a kernel");
    return *current_machine;
}

LaunchReport Machine::run() {
    struct Scope {
        explicit Scope(Machine* machine) { current_machine = machine; }
        ~Scope() { current_machine = nullptr; }
    } const scope(this);

    const size_t physical_cores = std::min<size_t>(physical_blocks() * cores.size() / call.blocks, cores.size());
    std::vector<Records*> records;
    for (Core& each : cores) {
        if (records.size() < physical_cores) run_turn(each);
        records.push_back(&each.records);
    }
    LaunchReport report;
    for (const Core& each : cores) report.cores.push_back(each.name);
    Profile profile(report.cores, options.every_instruction);
    const Cores work{records, physical_cores, address_space_bytes_, [&](size_t index) { return extend(cores[index]); },
                     [&](size_t index) { return cores[index].fiber->finished(); }};
    if (!model_time(work, chip, profile, report)) {
        report_deadlock();
        throw Fault("deadlock: the pipes' queues fill up behind a cross-core wait, so the flag is never set");
    }
    check_flags_consumed();
    if (!options.auto_sync) check_pipes_drained();
    check_modes_off();
    for (Storage& global : globals_) check_output(global);
    for (const Call& each : labels.calls()) report.labels.push_back({each.name, each.site.file, each.site.line});
    report.estimated.assign(estimated.begin(), estimated.end());
    std::copy_if(waived_.begin(), waived_.end(), std::back_inserter(report.waived),
                 [](const Waived& each) { return each.count > 0; });
    return report;
}

bool Machine::run_turn(Core& each) {
    if (each.fiber->finished() || each.is_blocked()) return false;
    core = &each;
    turn_left_ = kTurnInstructions;
    // The swap back also leaves the binary's initial values for the next launch.
    const auto swap_variables = [&] {
        std::swap_ranges(each.local_variables.begin(), each.local_variables.end(),
                         call.core_local[each.identity.is_cube ? 1 : 0].begin);
    };
    swap_variables();
    const std::exception_ptr error = each.fiber->resume();
    swap_variables();
    if (error) std::rethrow_exception(error);
    return true;
}

// The timing model asks for each core's instructions as it needs them, so few records exist at a time.
bool Machine::extend(Core& wanted) {
    // Behind a wait that holds one pipe, the others go on. The cores that it waits for must then run early.
    const auto run_others = [&](bool only_its_group) {
        bool progressed = false;
        for (Core& other : cores) {
            if (&other != &wanted && (!only_its_group || other.group == wanted.group)) progressed |= run_turn(other);
        }
        return progressed;
    };
    while (wanted.is_blocked() && wanted.holds_only_a_pipe && (run_others(true) || run_others(false))) continue;
    return run_turn(wanted);
}

Instruction& Machine::issue(const Call& what, Pipe pipe, Instruction::Kind kind) {
    return issue_as(what, pipe, kind, pipe == Pipe::kAll ? 0 : static_cast<int>(pipe));
}

Instruction& Machine::issue_as(const Call& what, Pipe pipe, Instruction::Kind kind, int local_agent) {
    if (--turn_left_ < 0) core->fiber->pause();
    const uint16_t label = labels.number_of(core->composite == nullptr ? what : *core->composite);
    running = {running.id + 1, label, static_cast<uint32_t>(core->agent(local_agent)), 0, 0};
    core->records.push_back(
        {running.id, label, static_cast<uint16_t>(core->index), kind, pipe, core->basic_blocks.take()});
    known_ordered_.fill(0);
    if (kind == Instruction::Kind::kWork) core->latest[local_agent] = running;
    require_pipe(pipe);
    options.stop_if_interrupted();
    if (running.id > options.max_instructions) report_runaway();
    return core->records.back();
}

void Machine::count_basic_block(uintptr_t address) {
    // The 950's vector unit runs a vector function's loops itself.
    if (core->function.live_registers > 0) return;
    core->basic_blocks.count(address);
    if (core->basic_blocks.pending() % kBlocksBetweenChecks != 0) return;
    std::exception_ptr error;
    try {
        return check_plain_loop();
    } catch (...) {
        error = std::current_exception();
    }
    core->fiber->abandon(error);
}

void Machine::check_plain_loop() const {
    options.stop_if_interrupted();
    const int64_t limit = std::max(options.max_instructions, LaunchOptions().max_instructions);
    if (core->basic_blocks.pending() <= limit) return;
    throw Fault(text("runaway: ", core->name, " has run ", limit,
                     " basic blocks without an AscendC call; if it is not stuck in a loop, raise max_instructions"));
}

void Machine::report_runaway() const {
    fail("runaway", text("the kernel has run ", options.max_instructions,
                         " instructions; if it is not stuck in a loop, raise max_instructions"));
}

void Machine::stall_scalar(const Call& what) {
    issue(what, Pipe::kScalar, Instruction::Kind::kWait);
    wait_for(Pipe::kVector, core->latest[static_cast<int>(Pipe::kVector)].id);
}

Place Machine::locate(const Address& address, int64_t alignment, Core& owner) {
    if (address.memory == Memory::kNone) fail("out of range", "a tensor was never given an address");
    if (address.memory == Memory::kGlobal) {
        const auto base = reinterpret_cast<intptr_t>(address.base);
        Storage* found = nullptr;
        int64_t room = -1;
        // Inputs may be views of one allocation; the one that reaches furthest gets the benefit of the doubt.
        for (Storage& global : globals_) {
            const int64_t into = base - reinterpret_cast<intptr_t>(global.region.data);
            if (base != 0 && into >= 0 && global.region.bytes - into > room) {
                found = &global;
                room = global.region.bytes - into;
            }
        }
        if (found == nullptr) {
            fail("out of range", base == 0 ? "a GlobalTensor is null, as an absent optional input is"
                                           : "a GlobalTensor points into no tensor and not into the workspace");
        }
        const int64_t offset = found->region.bytes - room + address.offset;
        if (offset % alignment != 0) {
            fail("misaligned", text("byte ", offset, " of ", found->region.name, " is no multiple of ", alignment));
        }
        return {found, offset, found->region.bytes};
    }
    if (owner.identity.is_cube == (address.memory == Memory::kUb)) {
        fail("unsupported", text("this kind of core has no ", address.memory));
    }
    if (address.offset % alignment != 0) {
        fail("misaligned", text(address.memory, " address ", address.offset, " is no multiple of ", alignment));
    }
    const int64_t capacity = chip.bytes_of(address.memory);
    auto& buffer = owner.buffers[static_cast<int>(address.memory)];
    if (!buffer) buffer = std::make_unique<Storage>(text(address.memory), capacity);
    return {buffer.get(), address.offset, std::min(address.end, capacity)};
}

Place Machine::locate_in(Memory memory, const Address& address, int64_t alignment) {
    if (address.memory != memory) fail("unsupported", text("an operand is in ", address.memory, ", not in ", memory));
    return locate(address, alignment);
}

void Machine::report_access(const Place& place, int64_t begin, int64_t count, bool writes) {
    const Region& region = place.storage->region;
    const bool is_in_the_buffer = begin >= 0 && begin + count <= region.bytes && place.end < region.bytes;
    if (is_in_the_buffer && is_waived_again("out of range", {running})) return;
    const std::string bytes =
        text(writes ? "writes" : "reads", " bytes ", begin, "..", begin + count, " of ", region.name);
    if (writes && place.storage->read_only()) fail("out of range", bytes + ", which is an input");
    if (is_in_the_buffer) return report("out of range", text(bytes, ", but its tensor ends at ", place.end));
    fail("out of range", text(bytes, ", which has ", region.bytes));
}

void Machine::require_pipe(Pipe pipe) const {
    if (!has_pipe(*core, pipe)) fail("unsupported", text("this kind of core has no ", pipe, " pipe"));
}

bool Machine::has_both_kinds_of_core() const { return cores.front().identity.is_cube != cores.back().identity.is_cube; }

int64_t Machine::physical_blocks() const {
    return static_cast<int64_t>(chip.cube_cores) * (cores.front().identity.is_cube ? 1 : 2);
}

Core& Machine::cube_core(int group) {
    for (Core& each : cores) {
        if (each.group == group && each.identity.is_cube) return each;
    }
    fail("unsupported", "this kernel type has no cube cores");
}

Core& Machine::vector_core(int group, int sub_block) {
    for (Core& each : cores) {
        if (each.group == group && !each.identity.is_cube && each.identity.sub_block_index == sub_block) return each;
    }
    fail("unsupported", text("this kernel type gives a cube core no vector core ", sub_block));
}

CoreIdentity& identity() { return Machine::current().core->identity; }

Composite::Composite(const Call& call, Kind kind) : call_(call) {
    Machine& machine = Machine::current();
    if (machine.core->composite != nullptr) return;
    machine.core->composite = &call_;
    if (kind == kHighLevel) machine.estimated.insert(call.name);
}

Composite::~Composite() {
    Core& core = *current_machine->core;
    if (core.composite == &call_) core.composite = nullptr;
}

uint8_t* shared_scalar_buffer() {
    constexpr size_t kBytes = 3 << 10;
    Machine& machine = Machine::current();
    return machine.scalar_buffers.try_emplace(machine.core->group, kBytes, kPoisonPattern[0]).first->second.data();
}

int64_t memory_bytes(Memory memory) { return Machine::current().chip.bytes_of(memory); }

namespace {

[[noreturn]] void refuse_call(const Call& call, const std::string& what) {
    const Machine& machine = Machine::current();
    const Call* composite = machine.core->composite;
    throw Fault(text(what, "\n  in ", machine.describe(composite == nullptr ? call : *composite, *machine.core)));
}

}  // namespace

void reject(const Call& call, const char* reason) { refuse_call(call, text("parameter: ", reason)); }

void not_implemented(const Call& call, const char* feature) { refuse_call(call, text("not implemented: ", feature)); }

void require_range(const Call& call, const char* name, int64_t value, int64_t low, int64_t high) {
    if (value >= low && value <= high) return;
    refuse_call(call, text("parameter: ", name, " is ", value, "; allowed: ", low, "..", high));
}

void require_fits(const Call& call, const Address& tensor) {
    if (tensor.offset % kBlockBytes != 0) {
        refuse_call(call, text("misaligned: ", tensor.memory, " address ", tensor.offset, " is no multiple of 32"));
    }
    const int64_t bytes = tensor.end - tensor.offset;
    if (bytes == 0 || bytes % kBlockBytes != 0) {
        refuse_call(call, text("parameter: the tensor has ", bytes, " bytes; allowed: one or more 32-byte blocks"));
    }
    if (tensor.end <= memory_bytes(tensor.memory)) return;
    refuse_call(call, text("out of range: the tensor takes bytes ", tensor.offset, "..", tensor.end, " of ",
                           tensor.memory, ", which has ", memory_bytes(tensor.memory)));
}

LaunchReport launch(const KernelCall& call, const LaunchOptions& options) { return Machine(call, options).run(); }

}  // namespace ascendsim

// Kernels are compiled with -fsanitize-coverage=trace-pc, which calls this in every basic block.
extern "C" ASCENDSIM_EXPORT void __sanitizer_cov_trace_pc() {
    ascendsim::Machine* machine = ascendsim::current_machine;
    if (machine != nullptr) machine->count_basic_block(reinterpret_cast<uintptr_t>(__builtin_return_address(0)));
}
