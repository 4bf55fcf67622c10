// Each core's scalar unit issues instructions in order into one queue per pipe. A core runs ahead until all its pipes
// wait, and only transfers, which compete for bandwidth, go through the chip-wide event queue.
#include "timeline.h"

#include <algorithm>
#include <array>
#include <map>
#include <queue>
#include <tuple>
#include <utility>

#include "memory_system.h"

namespace ascendsim {
namespace {

using Kind = Instruction::Kind;

constexpr double kPending = -1;

struct Times {
    double issued = kPending;
    double start = kPending;
    double done = kPending;
    double landed = kPending;
};

struct PipeState {
    std::vector<InstructionId> queue;
    size_t next = 0;
    bool in_flight = false;
    double free_at = 0;
    double drained_at = 0;

    bool idle() const { return next == queue.size(); }
};

struct CoreState {
    std::vector<InstructionId> program;
    size_t next = 0;
    bool started = false;
    bool finished = false;
    bool waits_for_other_core = false;
    std::array<PipeState, kPipeCount> pipes;

    PipeState& scalar() { return pipes[0]; }
    double drained_at() const {
        double time = 0;
        for (const PipeState& pipe : pipes) time = std::max({time, pipe.free_at, pipe.drained_at});
        return time;
    }
    bool idle() const {
        return std::all_of(pipes.begin(), pipes.end(), [](const PipeState& pipe) { return pipe.idle(); });
    }
};

uint64_t address_space_bytes(const Program& program) {
    uint64_t end = 0;
    for (const Instruction& instruction : program.instructions) {
        const Transfer& transfer = instruction.transfer;
        if (transfer.rows == 0) continue;
        end = std::max(
            end, transfer.address + (transfer.rows - 1) * std::max<int64_t>(transfer.step, 0) + transfer.row_bytes);
    }
    return end;
}

class Timeline {
public:
    Timeline(const Program& program, size_t core_count, size_t physical_cores, const Chip& chip)
        : memory(chip, address_space_bytes(program)),
          times(program.last() + 1),
          program_(program),
          chip_(chip),
          physical_cores_(physical_cores),
          cores_(core_count) {
        for (InstructionId id = 1; id <= program.last(); ++id) cores_[program[id].core].program.push_back(id);
    }

    // Returns when the last core is done, in cycles.
    double run() {
        for (size_t core = 0; core < std::min(cores_.size(), physical_cores_); ++core) start_core(core, 0);
        for (advance_woken(); !transfers_.empty(); advance_woken()) {
            const auto [start, id] = transfers_.top();
            transfers_.pop();
            const Instruction& instruction = program_[id];
            const MemorySystem::Service service = memory.serve(instruction, start);
            const bool blocks = instruction.pipe == Pipe::kScalar;
            complete(id, start, service.done + (blocks ? service.latency : 0), service.done + service.latency);
            woken_.push_back(instruction.core);
        }
        double end = 0;
        for (const CoreState& core : cores_) {
            if (!core.finished) {
                throw Fault("deadlock: the pipes' queues fill up behind a cross-core wait, so the flag is never set");
            }
            end = std::max(end, core.drained_at());
        }
        return end;
    }

    MemorySystem memory;
    std::vector<Times> times;

private:
    void start_core(size_t index, double time) {
        cores_[index].started = true;
        cores_[index].scalar().free_at = time;
        woken_.push_back(index);
    }

    void advance_woken() {
        while (!woken_.empty()) {
            const size_t index = woken_.back();
            woken_.pop_back();
            CoreState& core = cores_[index];
            if (!core.started || core.finished) continue;
            for (bool progressed = true; progressed;) {
                progressed = false;
                while (issue(core)) progressed = true;
                for (PipeState& pipe : core.pipes) {
                    while (execute(core, pipe)) progressed = true;
                }
            }
            core.finished = core.next == core.program.size() && core.idle();
            if (core.finished && index + physical_cores_ < cores_.size())
                start_core(index + physical_cores_, core.drained_at());
        }
    }

    bool issue(CoreState& core) {
        if (core.next == core.program.size() || !core.scalar().idle()) return false;
        const InstructionId id = core.program[core.next];
        const Instruction& instruction = program_[id];
        double& now = core.scalar().free_at;
        if (instruction.pipe == Pipe::kAll) {
            if (!core.idle()) return false;
            now = core.drained_at() + chip_.issue_cycles;
        } else {
            PipeState& pipe = core.pipes[static_cast<int>(instruction.pipe)];
            if (instruction.pipe != Pipe::kScalar) {
                const auto depth = static_cast<size_t>(chip_.queue_depth);
                if (pipe.queue.size() >= pipe.next + depth) return false;
                if (pipe.queue.size() >= depth) now = std::max(now, times[pipe.queue[pipe.queue.size() - depth]].start);
                now += chip_.issue_cycles;
            }
            pipe.queue.push_back(id);
        }
        times[id].issued = now;
        ++core.next;
        return true;
    }

    bool execute(CoreState& core, PipeState& pipe) {
        if (pipe.idle() || pipe.in_flight) return false;
        const InstructionId id = pipe.queue[pipe.next];
        const Instruction& instruction = program_[id];
        double start = std::max(times[id].issued, pipe.free_at);
        for (uint32_t i = 0; i < instruction.dependency_count; ++i) {
            const InstructionId earlier = program_.dependencies[instruction.first_dependency + i];
            if (times[earlier].landed == kPending) {
                core.waits_for_other_core |= program_[earlier].core != instruction.core;
                return false;
            }
            start = std::max(start, times[earlier].landed);
        }
        if (instruction.streams_from != 0) {
            if (times[instruction.streams_from].done == kPending) return false;
            start = std::max(start, times[instruction.streams_from].start);
        }
        if (instruction.transfer.rows != 0) {
            pipe.in_flight = true;
            transfers_.emplace(start, id);
            return false;
        }
        if (instruction.kind == Kind::kSet || instruction.kind == Kind::kCrossCoreSet) {
            // A set does not hold its pipe.
            times[id] = {times[id].issued, start, start, std::max(start, pipe.drained_at) + instruction.latency};
            ++pipe.next;
            if (instruction.kind == Kind::kCrossCoreSet) wake_waiting_cores();
            return true;
        }
        if (instruction.kind == Kind::kBarrier) start = std::max(start, pipe.drained_at);
        complete(id, start, start + instruction.cycles, start + instruction.cycles + instruction.latency);
        return true;
    }

    void complete(InstructionId id, double start, double done, double landed) {
        const Instruction& instruction = program_[id];
        if (instruction.streams_from != 0) done = std::max(done, times[instruction.streams_from].done);
        landed = std::max(landed, done);
        times[id] = {times[id].issued, start, done, landed};
        PipeState& pipe = cores_[instruction.core].pipes[static_cast<int>(instruction.pipe)];
        pipe.free_at = done;
        pipe.drained_at = std::max(pipe.drained_at, landed);
        pipe.in_flight = false;
        ++pipe.next;
    }

    void wake_waiting_cores() {
        for (size_t index = 0; index < cores_.size(); ++index) {
            if (std::exchange(cores_[index].waits_for_other_core, false)) woken_.push_back(index);
        }
    }

    using Event = std::pair<double, InstructionId>;

    const Program& program_;
    const Chip& chip_;
    size_t physical_cores_;
    std::vector<CoreState> cores_;
    std::vector<size_t> woken_;
    std::priority_queue<Event, std::vector<Event>, std::greater<>> transfers_;
};

}  // namespace

LaunchReport model_time(const Program& program, const std::vector<std::string>& cores, size_t physical_cores,
                        const Chip& chip) {
    Timeline timeline(program, cores.size(), physical_cores, chip);
    const double launch_us =
        chip.launch_us + chip.dispatch_us * static_cast<double>(std::min(cores.size(), physical_cores) - 1);
    LaunchReport report;
    report.time_us = launch_us + timeline.run() / chip.mhz;
    report.hbm_bytes = timeline.memory.hbm.bytes;
    report.l2_bytes = timeline.memory.l2.bytes;
    report.hbm_busy_us = timeline.memory.hbm.busy_cycles / chip.mhz;
    report.l2_busy_us = timeline.memory.l2.busy_cycles / chip.mhz;
    report.cores = cores;

    std::map<std::tuple<const char*, const char*, int>, uint32_t> labels;
    for (InstructionId id = 1; id <= program.last(); ++id) {
        const Instruction& instruction = program[id];
        if (instruction.kind != Kind::kWork) continue;
        const Call& call = instruction.call;
        const auto [label, added] = labels.try_emplace({call.name, call.site.file, call.site.line}, labels.size());
        if (added) report.labels.push_back({call.name, call.site.file, call.site.line});
        const Times& times = timeline.times[id];
        report.slices.push_back({launch_us + times.start / chip.mhz, (times.done - times.start) / chip.mhz,
                                 label->second, instruction.bytes, instruction.core,
                                 static_cast<uint32_t>(instruction.pipe)});
    }
    return report;
}

}  // namespace ascendsim
