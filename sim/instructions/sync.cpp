// Flags and barriers, within a core and between cores.
#include "../core/machine.h"

namespace ascendsim {
namespace {

using Kind = Instruction::Kind;

constexpr int kFlagIds = 8;
constexpr int kCrossCoreIds = 16;
constexpr size_t kCrossCoreCountLimit = 15;
constexpr int kPairedMode = 4;

Flag& find_flag(Machine& machine, Pipe from, Pipe to, int id, FlagKind kind) {
    if (kind == FlagKind::kEvent && (id < 0 || id >= kFlagIds))
        machine.fail("flag", text("the event id is ", id, "; the chip has 0..", kFlagIds - 1));
    for (const Pipe pipe : {from, to}) machine.require_pipe(pipe);
    return machine.core->flags[{from, to, kind == FlagKind::kEvent ? id : -1 - id}];
}

void check_cross_core(Machine& machine, int mode, int id) {
    const KernelType type = machine.call.type;
    if (mode < 0 || (mode > 2 && (mode != kPairedMode || !machine.chip.traits.has_paired_cross_core_mode))) {
        machine.fail("unsupported", text(machine.chip.name, " has no cross-core mode ", mode));
    }
    if (mode != 0 && !machine.has_both_kinds_of_core()) {
        machine.fail("unsupported", text("cross-core mode ", mode, " does not work with this kernel type"));
    }
    // The reference rules this out, but some of the vendor's examples do it, so it can be waived.
    if (type == KernelType::kVector || type == KernelType::kCube) {
        machine.report("flag", "cross-core mode 0 does not work with this kernel type; it needs a MIX type");
    }
    const bool is_cube = machine.core->identity.is_cube;
    const int ids = mode == kPairedMode && is_cube ? 2 * kCrossCoreIds : kCrossCoreIds;
    if (id >= ids) machine.fail("flag", text("the cross-core flag id is ", id, "; the chip has 0..", ids - 1));
    if (machine.call.blocks > machine.physical_blocks() && mode == 0) {
        machine.fail("deadlock", text("all ", machine.call.blocks, " blocks must meet here, but only ",
                                      machine.physical_blocks(), " can run at once"));
    }
}

// Who must all set a flag, and who then sees it under which id.
struct FlagRoute {
    std::vector<Core*> senders;
    std::vector<Core*> receivers;
    int received_id;
};

FlagRoute route_flag(Machine& machine, int mode, int id) {
    Core& self = *machine.core;
    const bool is_cube = self.identity.is_cube;
    if (mode == kPairedMode) {
        if (is_cube) {
            return {
                {&self}, {&machine.vector_core(self.group, id / kCrossCoreIds)}, kPairedFlagBase + id % kCrossCoreIds};
        }
        const int cube_id = id + kCrossCoreIds * static_cast<int>(self.identity.sub_block_index);
        return {{&self}, {&machine.cube_core(self.group)}, kPairedFlagBase + cube_id};
    }
    if (mode == 1 && is_cube) machine.fail("unsupported", "cross-core mode 1 joins vector cores only");
    FlagRoute route{{}, {}, id};
    for (Core& other : machine.cores) {
        if (mode != 0 && other.group != self.group) continue;
        const bool same_kind = other.identity.is_cube == is_cube;
        if (same_kind) route.senders.push_back(&other);
        if (same_kind == (mode != 2)) route.receivers.push_back(&other);
    }
    return route;
}

// Whether the core knows that every receiver has taken this count.
bool knows_consumed(const Core& core, const Signal& signal) {
    const auto is_known = [&](Stamp wait) {
        return std::any_of(core.clocks.begin(), core.clocks.end(),
                           [&](const Clock& each) { return each[wait.agent] >= wait.id; });
    };
    return signal.waits.size() == signal.receivers && std::all_of(signal.waits.begin(), signal.waits.end(), is_known);
}

// The count that the running core's next set belongs to. Another sender may have begun it.
std::shared_ptr<Signal> next_signal(const Machine& machine, const FlagRoute& route, std::pair<int, int> key) {
    const size_t own = machine.core->sent[key].incomplete;
    for (Core* sender : route.senders) {
        const Sent& sent = sender->sent[key];
        if (sent.incomplete > own) return sent.recent[sent.recent.size() - sent.incomplete + own];
    }
    return std::make_shared<Signal>(Signal{
        {route.senders.size(), 0}, machine.running, Clock(machine.core->clocks[0].size()), route.receivers.size(), {}});
}

void take_count(Machine& machine, const Call& call, Pipe pipe, int id, Signals* mailbox = nullptr) {
    Core& core = *machine.core;
    Signals& queue = mailbox == nullptr ? core.received[id] : *mailbox;
    core.waiting_on = &queue;
    core.waiting_for = id;
    core.waiting_in = &call;
    core.holds_only_a_pipe = pipe != Pipe::kScalar;
    while (core.is_blocked()) core.fiber->pause();
    core.waiting_in = nullptr;

    machine.issue_as(call, pipe, Kind::kWait, kBlocking).arrival = queue.front();
    core.block_on(machine.running.id);
    queue.front()->waits.push_back(machine.running);
    core.learn(pipe, queue.front()->clock);
    // A sender remembers its last signals, but needs only their waits.
    if (queue.front()->waits.size() == queue.front()->receivers) queue.front()->clock = Clock();
    queue.pop_front();
}

void send_message(Machine& machine, const Call& call, Pipe pipe, Signals& queue) {
    Instruction& record = machine.issue(call, pipe, Kind::kCrossCoreSet);
    record.latency = static_cast<float>(machine.chip.cross_core_cycles);
    const auto signal = std::make_shared<Signal>(Signal{{1, 0}, machine.running, {}, 1, {}});
    machine.core->snapshot(pipe, signal->clock);
    record.arrival = queue.emplace_back(signal);
}

}  // namespace

void set_flag(const Call& call, Pipe from, Pipe to, int32_t id, FlagKind kind) {
    if (from == Pipe::kVector && to == Pipe::kVector) return barrier(call, from);
    Machine& machine = Machine::current();
    machine.issue(call, from, Kind::kSet).latency = static_cast<float>(machine.chip.flag_cycles);
    Flag& flag = find_flag(machine, from, to, id, kind);
    if (flag.set_by.id != 0 && kind == FlagKind::kEvent) {
        machine.fail("flag", text("flag ", id, " from ", from, " to ", to, " is set twice with no wait between",
                                  "\n  first by ", machine.describe(flag.set_by)));
    }
    flag.set_by = machine.running;
    machine.core->snapshot(from, flag.clock);
}

void wait_flag(const Call& call, Pipe from, Pipe to, int32_t id, FlagKind kind) {
    if (from == Pipe::kVector && to == Pipe::kVector) return;
    Machine& machine = Machine::current();
    machine.issue(call, to, Kind::kWait);
    Flag& flag = find_flag(machine, from, to, id, kind);
    if (flag.set_by.id == 0) {
        machine.fail("deadlock", text("it waits for flag ", id, " from ", from, " to ", to, ", which nothing has set"));
    }
    machine.wait_for(from, flag.set_by.id);
    machine.core->learn(to, flag.clock);
    flag = {};
}

void barrier(const Call& call, Pipe pipe) {
    Machine& machine = Machine::current();
    Core& core = *machine.core;
    if (pipe == Pipe::kVector && core.identity.is_cube) return;
    machine.issue(call, pipe, Kind::kBarrier);
    if (pipe == Pipe::kScalar) machine.fail("unsupported", "there is no barrier for the scalar pipe");
    if (pipe != Pipe::kAll) {
        const int local = static_cast<int>(pipe);
        core.clock(pipe)[core.agent(local)] = core.latest[local].id;
        return;
    }
    Clock known = core.clocks[0];
    for (int local = 0; local < kPipeCount; ++local) {
        join(known, core.clocks[local]);
        known[core.agent(local)] = core.latest[local].id;
    }
    core.learn(Pipe::kScalar, known);
}

void report_misuse(const Call& call, const char* reason) {
    Machine& machine = Machine::current();
    machine.issue(call, Pipe::kScalar, Kind::kWait);
    machine.report("parameter", reason);
}

void drain(const Call& call, Pipe pipe) {
    Machine& machine = Machine::current();
    machine.issue(call, Pipe::kScalar, Kind::kWait);
    machine.wait_for(pipe, machine.core->latest[static_cast<int>(pipe)].id);
    Clock known;
    machine.core->snapshot(pipe, known);
    machine.core->learn(Pipe::kScalar, known);
}

void post(const Call& call, const void* flags, int64_t index, bool drains) {
    Machine& machine = Machine::current();
    if (drains) barrier(call, Pipe::kAll);
    send_message(machine, call, Pipe::kMte3, machine.mailboxes[{flags, index}]);
}

void await(const Call& call, const void* flags, int64_t index, bool drains) {
    Machine& machine = Machine::current();
    if (drains) barrier(call, Pipe::kAll);
    take_count(machine, call, Pipe::kScalar, kMessages, &machine.mailboxes[{flags, index}]);
}

void lock(const Call& call, Pipe pipe, int id) {
    Machine& machine = Machine::current();
    machine.issue(call, pipe, Kind::kWait);
    const auto [found, is_new] = machine.core->unlocked.try_emplace(id);
    if (is_new) return;
    Flag& mutex = found->second;
    if (mutex.set_by.id == 0) machine.fail("deadlock", text("mutex ", id, " is locked, and nothing has unlocked it"));
    machine.wait_for(pipe_of(mutex.set_by), mutex.set_by.id);
    machine.core->learn(pipe, mutex.clock);
    mutex.set_by = {};
}

void unlock(const Call& call, Pipe pipe, int id) {
    Machine& machine = Machine::current();
    machine.issue(call, pipe, Kind::kSet).latency = static_cast<float>(machine.chip.flag_cycles);
    const auto found = machine.core->unlocked.find(id);
    if (found == machine.core->unlocked.end() || found->second.set_by.id != 0)
        machine.fail("flag", text("mutex ", id, " is not locked"));
    found->second.set_by = machine.running;
    machine.core->snapshot(pipe, found->second.clock);
}

void ask_cube(const Call& call, void (*work)(void*), void* argument) {
    Machine& machine = Machine::current();
    Core& self = *machine.core;
    send_message(machine, call, Pipe::kMte3, machine.cube_core(self.group).received[kMessages]);
    machine.cube_core(self.group).requests.push_back({self.index, work, argument});
    if (work != nullptr) take_count(machine, call, Pipe::kScalar, kMessages);
}

void serve_vector_cores(const Call& call) {
    Machine& machine = Machine::current();
    Core& self = *machine.core;
    for (size_t clients = machine.cores.size() / machine.call.blocks - 1; clients > 0;) {
        take_count(machine, call, Pipe::kScalar, kMessages);
        const Request request = self.requests.front();
        self.requests.pop_front();
        if (request.work == nullptr) {
            --clients;
            continue;
        }
        request.work(request.argument);
        send_message(machine, call, Pipe::kFixpipe, machine.cores[request.client].received[kMessages]);
    }
}

void cross_core_set(const Call& call, int mode, Pipe pipe, int id) {
    Machine& machine = Machine::current();
    Instruction& record = machine.issue(call, pipe, Kind::kCrossCoreSet);
    record.latency = static_cast<float>(machine.chip.cross_core_cycles);
    check_cross_core(machine, mode, id);
    if (pipe == Pipe::kAll || (pipe == Pipe::kScalar && mode != kPairedMode)) {
        machine.fail("unsupported", text("cross-core mode ", mode, " cannot be set from the ", pipe, " pipe"));
    }
    const auto overflow = [&] {
        machine.fail("flag", text("cross-core flag ", id, " can count past ", kCrossCoreCountLimit));
    };
    const FlagRoute route = route_flag(machine, mode, id);
    Sent& own = machine.core->sent[{mode, id}];
    if (own.recent.size() == kCrossCoreCountLimit) {
        if (!knows_consumed(*machine.core, *own.recent.front())) overflow();
        own.recent.pop_front();
    }
    const std::shared_ptr<Signal> signal = next_signal(machine, route, {mode, id});
    record.arrival = own.recent.emplace_back(signal);
    ++own.incomplete;
    Clock known;
    machine.core->snapshot(pipe, known);
    join(signal->clock, known);
    for (Core* sender : route.senders) {
        if (sender->sent[{mode, id}].incomplete == 0) return;
    }
    for (Core* sender : route.senders) --sender->sent[{mode, id}].incomplete;
    for (Core* receiver : route.receivers) {
        auto& queue = receiver->received[route.received_id];
        queue.push_back(signal);
        if (queue.size() > kCrossCoreCountLimit) overflow();
    }
}

void cross_core_wait(const Call& call, int mode, Pipe pipe, int id) {
    Machine& machine = Machine::current();
    // The 910B ignores the mode and the pipe, and stops the whole core.
    if (!machine.chip.traits.cross_core_wait_holds_one_pipe) {
        pipe = Pipe::kScalar;
        if (mode != kPairedMode) mode = machine.has_both_kinds_of_core() ? 2 : 0;
    }
    machine.issue_as(call, Pipe::kScalar, Kind::kWait, kBlocking);
    check_cross_core(machine, mode, id);
    if (pipe == Pipe::kAll) machine.fail("unsupported", "a cross-core wait cannot hold PIPE_ALL");
    take_count(machine, call, pipe, mode == kPairedMode ? kPairedFlagBase + id : id);
}

}  // namespace ascendsim
