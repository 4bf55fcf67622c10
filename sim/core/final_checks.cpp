// What is checked once no core can go on.
#include "machine.h"

namespace ascendsim {
namespace {

InstructionId last_writer(const Storage& storage, int64_t offset) {
    const History& history = storage.history[offset / kBlockBytes];
    if (history.overflow == 0) return history.write.instruction;
    for (const Access& access : storage.overflow[history.overflow - 1]) {
        if (access.writes && (access.touch.bytes >> (offset % kBlockBytes) & 1U) != 0) return access.touch.instruction;
    }
    return 0;
}

}  // namespace

void Machine::report_deadlock() const {
    std::string waiting;
    int finished = 0;
    for (const Core& each : cores) {
        if (each.fiber->finished()) {
            ++finished;
        } else {
            waiting += text("\n  ", describe(*each.waiting_in, each), " waits for cross-core flag ",
                            each.waiting_for % kPairedFlagBase);
        }
    }
    if (waiting.empty()) return;
    throw Fault(text("deadlock: no core can go on; ", finished, " of ", cores.size(), " have finished", waiting));
}

void Machine::check_flags_consumed() const {
    const auto report = [&](const std::string& flag, InstructionId set) {
        throw Fault(
            text("flag: ", flag, " is never consumed, so the next kernel would see it\n  set by ", describe(set)));
    };
    for (const Core& each : cores) {
        for (const auto& [key, flag] : each.flags) {
            const auto& [from, to, id] = key;
            if (flag.set_by != 0) report(text("flag ", id, " from ", from, " to ", to), flag.set_by);
        }
        for (const auto& [key, signals] : each.sent) {
            if (!signals.empty()) report(text("cross-core flag ", key.second), signals.front().sets.front());
        }
        for (const auto& [id, signals] : each.received) {
            if (signals.empty()) continue;
            report(text("cross-core flag ", id % kPairedFlagBase, " of ", each.name), signals.front()->sets.front());
        }
        for (const UnitFlag& flag : each.unit_flags) {
            if (flag.full) report("a unit flag of L0C", flag.changed_by);
        }
    }
}

// The reference asks a kernel without a TPipe to end with a barrier; a TPipe's destructor holds one.
void Machine::check_pipes_drained() const {
    for (const Core& each : cores) {
        for (int pipe = 1; pipe < kPipeCount; ++pipe) {
            if (each.clocks[0][each.agent(pipe)] >= each.latest[pipe]) continue;
            throw Fault(text("unfinished: the kernel ends with work in flight; end it with PipeBarrier<PIPE_ALL>()\n  ",
                             describe(each.latest[pipe])));
        }
    }
}

void Machine::check_output(Storage& output) const {
    const Region& region = output.region;
    if (region.role != Region::Role::kOutput && region.role != Region::Role::kInPlace) return;
    constexpr int64_t kChunk = Storage::kPageBytes;
    for (int64_t begin = 0; begin < region.bytes; begin += kChunk) {
        if (region.role == Region::Role::kInPlace && !output.touched(begin)) continue;
        const int64_t count = std::min(kChunk, region.bytes - begin);
        const Bytes bytes = output.at(begin, count);
        if (bytes.defined(count)) continue;
        for (int64_t i = 0; i < count; ++i) {
            if (bytes.state[i] == kNeverWritten && options.check_unwritten) {
                throw Fault(text("unwritten output: no core wrote byte ", begin + i, " of ", region.name,
                                 ", which has ", region.bytes));
            }
            if (bytes.state[i] == kUndefined && options.check_uninitialised) {
                throw Fault(text("uninitialised: byte ", begin + i, " of ", region.name,
                                 " depends on memory that was never written\n  stored by ",
                                 describe(last_writer(output, begin + i))));
            }
        }
    }
}

}  // namespace ascendsim
