// How Mmad and Fixpipe hand L0C to each other.
#pragma once

#include "../core/machine.h"

namespace ascendsim {

constexpr int64_t kSide = 16;
constexpr int64_t kStripRowBytes = kSide * 4;  // L0C holds strips of 16 columns of 32-bit values.

// With unit flags, Mmad waits for empty blocks of L0C and Fixpipe for full ones; a value of 3 flips them. Each then
// also comes after all that the other had waited for.
class UnitFlags {
public:
    UnitFlags(Machine& machine, Instruction& instruction, int value) : machine_(machine), instruction_(instruction) {
        if (value == 1 || value > 3) machine.fail("parameter", text("unitFlag is ", value, "; allowed: 0, 2, 3"));
        machine.running.unit_flag = value;
    }

    void pass(int64_t begin, int64_t bytes) {
        const Stamp running = machine_.running;
        if (running.unit_flag == 0) return;
        Core& core = *machine_.core;
        const bool needs_full = instruction_.pipe == Pipe::kFixpipe;
        core.unit_flags.resize(machine_.chip.bytes_of(Memory::kL0c) / kUnitBytes);
        const int64_t end = std::min<int64_t>(ceil_div(begin + bytes, kUnitBytes), core.unit_flags.size());
        for (int64_t unit = begin / kUnitBytes; unit < end; ++unit) {
            UnitFlag& flag = core.unit_flags[unit];
            if (flag.changed_by.id == running.id) continue;
            if (flag.full != needs_full) {
                machine_.fail("deadlock", text("it waits for the unit flag of L0C byte ", unit * kUnitBytes,
                                               ", which no ", needs_full ? "Mmad has set" : "Fixpipe has cleared"));
            }
            if (flag.known && flag.changed_by.id != learnt_from_) core.learn(instruction_.pipe, *flag.known);
            learnt_from_ = flag.changed_by.id;
            instruction_.streams_from = std::max(instruction_.streams_from, flag.changed_by.id);
            if (running.unit_flag != 3) continue;
            if (!known_) known_ = std::make_shared<Clock>(core.clock(instruction_.pipe));
            flag = {!needs_full, running, known_};
        }
    }

private:
    static constexpr int64_t kUnitBytes = 512;

    Machine& machine_;
    Instruction& instruction_;
    InstructionId learnt_from_ = 0;
    std::shared_ptr<const Clock> known_;
};

}  // namespace ascendsim
