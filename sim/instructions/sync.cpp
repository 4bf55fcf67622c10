// Flags and barriers, within a core and between cores.
#include "../core/machine.h"

namespace ascendsim {
namespace {

using Kind = Instruction::Kind;

constexpr int kFlagIds = 8;
constexpr int kCrossCoreIds = 16;
constexpr size_t kCrossCoreCountLimit = 15;
constexpr int kPairedMode = 4;

Flag& find_flag(Machine& machine, Pipe from, Pipe to, int id) {
    if (id < 0 || id >= kFlagIds)
        machine.fail("flag", text("the event id is ", id, "; the chip has 0..", kFlagIds - 1));
    for (const Pipe pipe : {from, to}) machine.require_pipe(pipe);
    return machine.core->flags[{from, to, id}];
}

void check_cross_core(const Machine& machine, int mode, int id) {
    const KernelType type = machine.call.type;
    if (mode < 0 || (mode > 2 && (mode != kPairedMode || !machine.chip.traits.has_paired_cross_core_mode))) {
        machine.fail("unsupported", text(machine.chip.name, " has no cross-core mode ", mode));
    }
    if (type == KernelType::kVector || type == KernelType::kCube || (mode != 0 && !machine.has_both_kinds_of_core())) {
        machine.fail("unsupported", text("cross-core mode ", mode, " does not work with this kernel type"));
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

}  // namespace

void set_flag(const Call& call, Pipe from, Pipe to, int32_t id) {
    if (from == Pipe::kVector && to == Pipe::kVector) return barrier(call, from);
    Machine& machine = Machine::current();
    machine.issue(call, from, Kind::kSet).latency = static_cast<float>(machine.chip.flag_cycles);
    Flag& flag = find_flag(machine, from, to, id);
    if (flag.set_by != 0) {
        machine.fail("flag", text("flag ", id, " from ", from, " to ", to, " is set twice with no wait between",
                                  "\n  first by ", machine.describe(flag.set_by)));
    }
    flag.set_by = machine.program.last();
    machine.core->snapshot(from, flag.clock);
}

void wait_flag(const Call& call, Pipe from, Pipe to, int32_t id) {
    if (from == Pipe::kVector && to == Pipe::kVector) return;
    Machine& machine = Machine::current();
    machine.issue(call, to, Kind::kWait);
    Flag& flag = find_flag(machine, from, to, id);
    if (flag.set_by == 0) {
        machine.fail("deadlock", text("it waits for flag ", id, " from ", from, " to ", to, ", which nothing has set"));
    }
    machine.program.make_last_depend_on(flag.set_by);
    machine.core->learn(to, flag.clock);
    flag.set_by = 0;
}

void barrier(const Call& call, Pipe pipe) {
    Machine& machine = Machine::current();
    Core& core = *machine.core;
    machine.issue(call, pipe, Kind::kBarrier);
    if (pipe == Pipe::kScalar) machine.fail("unsupported", "there is no barrier for the scalar pipe");
    if (pipe != Pipe::kAll) {
        const int local = static_cast<int>(pipe);
        core.clock(pipe)[core.agent(local)] = core.latest[local];
        return;
    }
    Clock known = core.clocks[0];
    for (int local = 0; local < kPipeCount; ++local) {
        join(known, core.clocks[local]);
        known[core.agent(local)] = core.latest[local];
    }
    core.learn(Pipe::kScalar, known);
}

void cross_core_set(const Call& call, int mode, Pipe pipe, int id) {
    Machine& machine = Machine::current();
    machine.issue(call, pipe, Kind::kCrossCoreSet).latency = static_cast<float>(machine.chip.cross_core_cycles);
    check_cross_core(machine, mode, id);
    if (pipe == Pipe::kAll || (pipe == Pipe::kScalar && mode != kPairedMode)) {
        machine.fail("unsupported", text("cross-core mode ", mode, " cannot be set from the ", pipe, " pipe"));
    }
    const auto overflow = [&] {
        machine.fail("flag", text("cross-core flag ", id, " can count past ", kCrossCoreCountLimit));
    };
    auto& own = machine.core->sent[{mode, id}];
    own.push_back({{machine.program.last()}, {}});
    machine.core->snapshot(pipe, own.back().clock);
    if (own.size() > kCrossCoreCountLimit) overflow();

    const FlagRoute route = route_flag(machine, mode, id);
    for (Core* sender : route.senders) {
        if (sender->sent[{mode, id}].empty()) return;
    }
    const auto signal = std::make_shared<Signal>(Signal{{}, own.front().clock});
    for (Core* sender : route.senders) {
        auto& queue = sender->sent[{mode, id}];
        signal->sets.push_back(queue.front().sets.front());
        join(signal->clock, queue.front().clock);
        queue.pop_front();
    }
    for (Core* receiver : route.receivers) {
        auto& queue = receiver->received[route.received_id];
        queue.push_back(signal);
        if (queue.size() > kCrossCoreCountLimit) overflow();
    }
}

void cross_core_wait(const Call& call, int mode, Pipe pipe, int id) {
    Machine& machine = Machine::current();
    Core& core = *machine.core;
    // The 910B ignores the mode and the pipe, and stops the whole core.
    if (!machine.chip.traits.cross_core_wait_holds_one_pipe) {
        pipe = Pipe::kScalar;
        if (mode != kPairedMode) mode = machine.has_both_kinds_of_core() ? 2 : 0;
    }
    machine.issue(call, Pipe::kScalar, Kind::kWait);
    check_cross_core(machine, mode, id);
    if (pipe == Pipe::kAll) machine.fail("unsupported", "a cross-core wait cannot hold PIPE_ALL");

    core.waiting_for = mode == kPairedMode ? kPairedFlagBase + id : id;
    core.waiting_in = &call;
    while (core.received[core.waiting_for].empty()) core.fiber->pause();
    core.waiting_in = nullptr;

    // Recorded only now, so that every instruction follows those it depends on.
    machine.issue(call, pipe, Kind::kWait);
    auto& queue = core.received[core.waiting_for];
    for (const InstructionId set : queue.front()->sets) machine.program.make_last_depend_on(set);
    core.learn(pipe, queue.front()->clock);
    queue.pop_front();
}

}  // namespace ascendsim
