// What is checked once no core can go on.
#include "machine.h"

namespace ascendsim {

void Machine::report_deadlock() {
    for (bool progressed = true; progressed;) {
        progressed = false;
        for (Core& each : cores) {
            progressed |= run_turn(each);
            each.records.clear();
        }
    }
    std::string waiting;
    int finished = 0;
    for (const Core& each : cores) {
        if (each.fiber->finished()) {
            ++finished;
        } else {
            waiting +=
                text("\n  ", describe(*each.waiting_in, each), " waits for ",
                     each.waiting_for == kMessages ? "another core"
                                                   : text("cross-core flag ", each.waiting_for % kPairedFlagBase));
        }
    }
    if (waiting.empty()) return;
    throw Fault(text("deadlock: no core can go on; ", finished, " of ", cores.size(), " have finished", waiting));
}

void Machine::check_flags_consumed() {
    const auto report_flag = [&](const std::string& flag, Stamp set) {
        report("flag", text(flag, " is never consumed, so the next kernel would see it\n  set by ", describe(set)),
               {set});
    };
    for (const Core& each : cores) {
        for (const auto& [key, flag] : each.flags) {
            const auto& [from, to, id] = key;
            if (flag.set_by.id != 0 && id >= 0) report_flag(text("flag ", id, " from ", from, " to ", to), flag.set_by);
        }
        for (const auto& [key, sent] : each.sent) {
            if (sent.incomplete > 0) report_flag(text("cross-core flag ", key.second), sent.recent.back()->first_set);
        }
        for (const auto& [id, signals] : each.received) {
            if (signals.empty()) continue;
            report_flag(text("cross-core flag ", id % kPairedFlagBase, " of ", each.name), signals.front()->first_set);
        }
        for (const UnitFlag& flag : each.unit_flags) {
            if (flag.full) report_flag("a unit flag of L0C", flag.changed_by);
        }
    }
}

// The reference asks a kernel without a TPipe to end with a barrier; a TPipe's destructor holds one.
void Machine::check_pipes_drained() {
    for (const Core& each : cores) {
        for (int pipe = 1; pipe < kPipeCount; ++pipe) {
            const Stamp last = each.latest[pipe];
            if (each.clocks[0][each.agent(pipe)] >= last.id) continue;
            report("unfinished",
                   "the kernel ends with work in flight; end it with PipeBarrier<PIPE_ALL>()\n  " + describe(last),
                   {last});
        }
    }
}

void Machine::check_output(Storage& output) {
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
                Stamp writer{};
                for_each_write(output, (begin + i) / kBlockBytes, [&](Stamp by, uint32_t written) {
                    if ((written >> (i % kBlockBytes) & 1U) != 0) writer = by;
                });
                if (is_waived_again("uninitialised", {writer})) continue;
                report("uninitialised",
                       text("byte ", begin + i, " of ", region.name,
                            " depends on memory that was never written\n  stored by ", describe(writer)),
                       {writer});
            }
        }
    }
}

}  // namespace ascendsim
