// Each core's scalar unit issues instructions in order into one queue per pipe. A core runs ahead until all its pipes
// wait, and only transfers, which compete for bandwidth, go through the chip-wide event queue.
#include "timeline.h"

#include <algorithm>
#include <array>
#include <queue>
#include <tuple>
#include <utility>

#include "memory_system.h"

namespace ascendsim {
namespace {

using Kind = Instruction::Kind;

constexpr double kPending = Instruction::kPending;
constexpr int kScalar = static_cast<int>(Pipe::kScalar);
constexpr size_t kRememberedHolds = 64;

struct PipeState {
    std::deque<Instruction*> queue;
    std::vector<double> starts;  // Of the last instructions to leave the queue, as many as it holds.
    size_t oldest = 0;
    bool in_flight = false;
    double free_at = 0;
    double drained_at = 0;

    bool can_try() const { return !in_flight && !queue.empty(); }
    Instruction& pop() {
        Instruction& instruction = *queue.front();
        queue.pop_front();
        starts[oldest] = instruction.start;
        if (++oldest == starts.size()) oldest = 0;
        return instruction;
    }
};

// A time in which the scalar unit issued nothing.
struct Hold {
    double begin;
    double end;
    int cause;
    uint16_t label;
};

struct CoreState {
    Records* records = nullptr;
    size_t next = 0;
    InstructionId code_run_for = 0;
    bool started = false;
    bool finished = false;
    bool waits_for_other_core = false;
    std::array<PipeState, kPipeCount> pipes;
    std::deque<Hold> holds;

    PipeState& scalar() { return pipes[kScalar]; }
    double drained_at() const {
        double time = 0;
        for (const PipeState& pipe : pipes) time = std::max({time, pipe.free_at, pipe.drained_at});
        return time;
    }
    bool idle() const {
        return std::all_of(pipes.begin(), pipes.end(), [](const PipeState& pipe) { return pipe.queue.empty(); });
    }

    // What has landed before the scalar unit's present time cannot delay anything.
    void forget_landed() {
        for (; next > 0 && records->front().landed != kPending && records->front().landed <= scalar().free_at; --next) {
            records->pop_front();
        }
    }
    const Instruction* find(InstructionId id) const {
        if (id < records->front().id) return nullptr;
        // Within a core's turn, ids are consecutive.
        const size_t back = (*records)[next - 1].id - id;
        if (back < next && (*records)[next - 1 - back].id == id) return &(*records)[next - 1 - back];
        const auto end = records->begin() + static_cast<std::ptrdiff_t>(next);
        return &*std::lower_bound(records->begin(), end, id,
                                  [](const Instruction& each, InstructionId wanted) { return each.id < wanted; });
    }
};

// When an instruction can start, and what it waits for last.
struct Readiness {
    double time;
    int cause;

    void await(double other, int why) {
        if (other > time) *this = {other, why};
    }
};

class Timeline {
public:
    Timeline(const Cores& cores, const Chip& chip, Profile& profile)
        : memory(chip, cores.address_space_bytes, profile),
          source_(cores),
          chip_(chip),
          profile_(profile),
          cores_(cores.records.size()) {
        for (size_t index = 0; index < cores_.size(); ++index) {
            cores_[index].records = cores.records[index];
            for (PipeState& pipe : cores_[index].pipes) pipe.starts.resize(static_cast<size_t>(chip.queue_depth));
        }
    }

    // Returns when the last core is done, in cycles, or kPending if some core never is.
    double run() {
        for (size_t core = 0; core < source_.physical; ++core) start_core(core, 0);
        for (advance_woken(); !transfers_.empty(); advance_woken()) {
            const auto [start, core, pipe] = transfers_.top();
            transfers_.pop();
            const MemorySystem::Service service = memory.serve(*cores_[core].pipes[pipe].queue.front(), start);
            const double landed = service.done + service.latency;
            complete(cores_[core], cores_[core].pipes[pipe], pipe == kScalar ? landed : service.done, landed);
            woken_.push_back(core);
        }
        double end = 0;
        for (const CoreState& core : cores_) {
            if (!core.finished) return kPending;
            end = std::max(end, core.drained_at());
        }
        return end;
    }

    MemorySystem memory;

private:
    void start_core(size_t index, double time) {
        cores_[index].started = true;
        for (PipeState& pipe : cores_[index].pipes) pipe.free_at = time;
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
                while (has_next(index) && issue(core)) progressed = true;
                for (PipeState& pipe : core.pipes) {
                    while (pipe.can_try() && execute(core, pipe)) progressed = true;
                }
            }
            core.finished = core.next == core.records->size() && core.idle() && source_.has_ended(index);
            if (core.finished && index + source_.physical < cores_.size())
                start_core(index + source_.physical, core.drained_at());
        }
    }

    bool has_next(size_t index) {
        CoreState& core = cores_[index];
        while (core.next == core.records->size()) {
            core.forget_landed();
            if (source_.extend(index)) continue;
            core.waits_for_other_core = true;
            return false;
        }
        return true;
    }

    bool issue(CoreState& core) {
        if (!core.scalar().queue.empty()) return false;
        Instruction& instruction = (*core.records)[core.next];
        double& now = core.scalar().free_at;
        run_code_before(core, instruction);
        if (instruction.pipe == Pipe::kAll) {
            if (!core.idle()) return false;
            hold_scalar(core, instruction, {core.drained_at(), static_cast<int>(Pipe::kAll)});
            instruction.landed = now;
        } else {
            PipeState& pipe = core.pipes[static_cast<int>(instruction.pipe)];
            if (instruction.pipe != Pipe::kScalar) {
                const size_t depth = pipe.starts.size();
                if (pipe.queue.size() >= depth) return false;
                const size_t slot = pipe.oldest + pipe.queue.size();
                hold_scalar(core, instruction,
                            {pipe.starts[slot < depth ? slot : slot - depth], static_cast<int>(instruction.pipe)});
            }
            pipe.queue.push_back(&instruction);
        }
        instruction.issued = now;
        ++core.next;
        return true;
    }

    // Once, however often the instruction finds its queue full.
    void run_code_before(CoreState& core, const Instruction& instruction) {
        if (std::exchange(core.code_run_for, instruction.id) == instruction.id) return;
        double& now = core.scalar().free_at;
        // A core that takes a further block of the launch has the code already.
        if (instruction.core < source_.physical) {
            hold_scalar(core, instruction, {now + instruction.code_before.fresh * chip_.fetch_cycles, Stall::kFetch});
        }
        const double cycles = instruction.code_before.run * chip_.block_cycles +
                              (instruction.pipe == Pipe::kScalar ? 0 : chip_.issue_cycles);
        profile_.add_code(instruction, now, cycles);
        now += cycles;
    }

    void hold_scalar(CoreState& core, const Instruction& instruction, Readiness until) {
        double& now = core.scalar().free_at;
        if (until.time <= now) return;
        profile_.add_stall(instruction.core, Pipe::kScalar, instruction.label, until.cause, until.time - now);
        core.holds.push_back({now, until.time, until.cause, instruction.label});
        if (core.holds.size() > kRememberedHolds) core.holds.pop_front();
        now = until.time;
    }

    // A pipe with nothing to do waits for whatever held the scalar unit meanwhile, or else for that unit's own work.
    void note_stall(CoreState& core, const PipeState& pipe, const Instruction& instruction, Readiness ready) {
        if (instruction.pipe == Pipe::kScalar) return hold_scalar(core, instruction, ready);
        const auto add = [&](uint16_t label, int cause, double cycles) {
            profile_.add_stall(instruction.core, instruction.pipe, label, cause, cycles);
        };
        add(instruction.label, ready.cause, ready.time - std::max(instruction.issued, pipe.free_at));
        double starved = instruction.issued - pipe.free_at;
        for (auto hold = core.holds.rbegin(); starved > 0 && hold != core.holds.rend() && hold->end > pipe.free_at;
             ++hold) {
            const double overlap = std::min(hold->end, instruction.issued) - std::max(hold->begin, pipe.free_at);
            add(hold->label, hold->cause, overlap);
            starved -= std::max(overlap, 0.0);
        }
        add(instruction.label, kScalar, starved);
    }

    // False while the time of something that it waits for is unknown.
    static bool find_readiness(CoreState& core, const PipeState& pipe, const Instruction& instruction,
                               Readiness& ready) {
        for (int other = 0; other < kPipeCount; ++other) {
            const Instruction* earlier = instruction.after[other] == 0 ? nullptr : core.find(instruction.after[other]);
            if (earlier == nullptr) continue;
            if (earlier->landed == kPending) return false;
            ready.await(earlier->landed, other);
        }
        if (instruction.kind == Kind::kWait && instruction.arrival) {
            core.waits_for_other_core |= instruction.arrival->missing_sets > 0;
            if (instruction.arrival->missing_sets > 0) return false;
            ready.await(instruction.arrival->time, Stall::kAnotherCore);
        }
        if (const Instruction* leader = core.find(instruction.streams_from)) {
            if (leader->done == kPending) return false;
            ready.await(leader->start, static_cast<int>(leader->pipe));
        }
        if (instruction.kind == Kind::kBarrier) ready.await(pipe.drained_at, static_cast<int>(instruction.pipe));
        return true;
    }

    bool execute(CoreState& core, PipeState& pipe) {
        Instruction& instruction = *pipe.queue.front();
        Readiness ready{std::max(instruction.issued, pipe.free_at), kScalar};
        if (!find_readiness(core, pipe, instruction, ready)) return false;
        const double start = instruction.start = ready.time;
        if (instruction.kind == Kind::kSet || instruction.kind == Kind::kCrossCoreSet) {
            // A set does not hold its pipe.
            pipe.pop().landed = std::max(start, pipe.drained_at) + instruction.latency;
            if (instruction.arrival) arrive(*instruction.arrival, instruction.landed);
            return true;
        }
        if (start > pipe.free_at) note_stall(core, pipe, instruction, ready);
        if (instruction.transfer.rows != 0) {
            pipe.in_flight = true;
            transfers_.emplace(start, instruction.core, static_cast<int>(instruction.pipe));
            return false;
        }
        complete(core, pipe, start + instruction.cycles, start + instruction.cycles + instruction.latency);
        return true;
    }

    void complete(const CoreState& core, PipeState& pipe, double done, double landed) {
        Instruction& instruction = pipe.pop();
        if (const Instruction* leader = core.find(instruction.streams_from)) done = std::max(done, leader->done);
        pipe.free_at = instruction.done = done;
        instruction.landed = std::max(landed, done);
        pipe.drained_at = std::max(pipe.drained_at, instruction.landed);
        pipe.in_flight = false;
        if (instruction.kind == Kind::kWork) profile_.add_work(instruction);
    }

    void arrive(Arrival& arrival, double time) {
        arrival.time = std::max(arrival.time, time);
        if (--arrival.missing_sets > 0) return;
        for (size_t index = 0; index < cores_.size(); ++index) {
            if (std::exchange(cores_[index].waits_for_other_core, false)) woken_.push_back(index);
        }
    }

    using Event = std::tuple<double, size_t, int>;  // A transfer's start, core and pipe.

    const Cores& source_;
    const Chip& chip_;
    Profile& profile_;
    std::vector<CoreState> cores_;
    std::vector<size_t> woken_;
    std::priority_queue<Event, std::vector<Event>, std::greater<>> transfers_;
};

}  // namespace

bool model_time(const Cores& cores, const Chip& chip, Profile& profile, LaunchReport& report) {
    Timeline timeline(cores, chip, profile);
    const double cycles = timeline.run();
    report.launch_us = chip.launch_us + chip.dispatch_us * static_cast<double>(cores.physical - 1);
    report.time_us = report.launch_us + cycles / chip.mhz;
    report.hbm_bytes = timeline.memory.hbm.bytes;
    report.l2_bytes = timeline.memory.l2.bytes;
    report.hbm_busy_us = timeline.memory.hbm.busy_cycles / chip.mhz;
    report.l2_busy_us = timeline.memory.l2.busy_cycles / chip.mhz;
    profile.write(report, chip.mhz);
    return cycles != kPending;
}

}  // namespace ascendsim
