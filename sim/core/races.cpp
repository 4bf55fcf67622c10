// Race detection: two accesses to one byte, one of them a write, need a chain of flags and barriers between them.
#include "machine.h"

namespace ascendsim {
namespace {

// What the compiler's auto-sync covers: on a vector core, dependent vector instructions and the scalar unit.
bool compiler_orders(const Instruction& earlier, const Instruction& later) {
    if (earlier.core != later.core || earlier.agent % kAgentsPerCore == kGlobalStores) return false;
    if (earlier.pipe == Pipe::kScalar || later.pipe == Pipe::kScalar) return true;
    return earlier.pipe == Pipe::kVector && later.pipe == Pipe::kVector;
}

bool unit_flags_order(const Instruction& earlier, const Instruction& later) {
    if (earlier.unit_flag == 0 || later.unit_flag == 0) return false;
    return earlier.pipe != later.pipe || earlier.unit_flag == 3;
}

const char* hint(const Instruction& earlier, const Instruction& later) {
    if (earlier.agent % kAgentsPerCore == kGlobalStores) {
        return "\n  A scalar store takes its whole 64-byte cache line, until DataCacheCleanAndInvalid writes it back.";
    }
    return earlier.agent == later.agent ? "\n  Instructions of one pipe overlap unless a PipeBarrier parts them." : "";
}

}  // namespace

void Machine::require_order(InstructionId earlier_id, bool wrote, const Storage& storage, int64_t block, bool writes) {
    InstructionId& cleared = known_ordered_[earlier_id % known_ordered_.size()];
    if (earlier_id == running_ || cleared == earlier_id) return;
    const Instruction& earlier = program[earlier_id];
    const Instruction& later = program[running_];
    const bool same_core = earlier.core == later.core;
    const bool both_scalar = same_core && earlier.pipe == Pipe::kScalar && later.pipe == Pipe::kScalar;
    if (both_scalar || core->clock(later.pipe)[earlier.agent] >= earlier_id) {
        cleared = earlier_id;
        return;
    }
    if (&storage == core->buffers[static_cast<int>(Memory::kL0c)].get() && unit_flags_order(earlier, later)) return;
    if (options.auto_sync && !core->identity.is_cube && compiler_orders(earlier, later)) {
        Clock known = core->clock(earlier.pipe);
        known[earlier.agent] = earlier_id;
        core->learn(later.pipe, known);
        program.make_last_depend_on(earlier_id);
    } else if (options.check_races) {
        throw Fault(text("race: nothing orders these accesses to ", storage.region.name, ", at bytes ",
                         block * kBlockBytes, "..", (block + 1) * kBlockBytes, "\n  ", wrote ? "write" : "read", " by ",
                         describe(earlier_id), "\n  ", writes ? "write" : "read", " by ", describe(running_),
                         hint(earlier, later)));
    }
    cleared = earlier_id;
}

void Machine::track(Storage& storage, int64_t offset, int64_t count, bool writes) {
    const int64_t end = offset + count;
    for (int64_t block = offset / kBlockBytes; block * kBlockBytes < end; ++block) {
        const int64_t first = block * kBlockBytes;
        uint32_t bytes = ~0U;
        if (offset > first) bytes <<= offset - first;
        if (end < first + kBlockBytes) bytes &= ~0U >> (first + kBlockBytes - end);

        History& history = storage.history[block];
        const Touch touch{running_, bytes};
        const Touch replaced = writes ? history.write : history.read;
        // A read may replace an earlier read of its own pipe: whatever waits for it has waited for that one too.
        // Only an instruction that works in place has not, so the replaced read is kept for its write.
        const bool can_replace =
            (replaced.bytes & ~bytes) == 0 && (writes || replaced.bytes == 0 || replaced.instruction == running_ ||
                                               program[replaced.instruction].agent == program[running_].agent);
        if (history.overflow != 0 || !can_replace) {
            track_in_overflow(storage, block, touch, writes);
            continue;
        }
        const History before = history;
        if ((history.write.bytes & bytes) != 0) require_order(history.write.instruction, true, storage, block, writes);
        if (writes) {
            for (Touch* read : {&history.read, &history.hidden_read}) {
                if ((read->bytes & bytes) != 0) require_order(read->instruction, false, storage, block, true);
                read->bytes &= ~bytes;
            }
            history.write = touch;
        } else {
            if (history.read.instruction != running_) history.hidden_read = history.read;
            history.read = touch;
        }
        // Whole blocks that follow with the same past get the same verdict.
        if (bytes != ~0U) continue;
        const History after = history;
        while ((block + 2) * kBlockBytes <= end &&
               std::memcmp(&storage.history[block + 1], &before, sizeof(History)) == 0) {
            storage.history[++block] = after;
        }
    }
}

void Machine::track_in_overflow(Storage& storage, int64_t block, Touch touch, bool writes) {
    History& history = storage.history[block];
    if (history.overflow == 0) {
        if (storage.free_overflow.empty()) {
            storage.overflow.emplace_back();
            storage.free_overflow.push_back(storage.overflow.size());
        }
        history.overflow = storage.free_overflow.back();
        storage.free_overflow.pop_back();
        storage.overflow[history.overflow - 1] = {
            {history.write, true}, {history.hidden_read, false, true}, {history.read, false}};
        history.write = history.read = history.hidden_read = {};
    }
    std::vector<Access>& accesses = storage.overflow[history.overflow - 1];
    const auto overlaps_own_read = [&](const Access& each) {
        return each.touch.instruction == running_ && (each.touch.bytes & touch.bytes) != 0;
    };
    const bool reads_again = !writes && std::any_of(accesses.begin(), accesses.end(), overlaps_own_read);
    for (Access& earlier : accesses) {
        if ((earlier.touch.bytes & touch.bytes) == 0) continue;
        if (writes || earlier.writes) require_order(earlier.touch.instruction, earlier.writes, storage, block, writes);
        if (writes) {
            earlier.touch.bytes &= ~touch.bytes;
        } else if (!earlier.writes && program[earlier.touch.instruction].agent == program[running_].agent) {
            if (earlier.touch.instruction == running_ || (earlier.hidden && !reads_again)) {
                earlier.touch.bytes &= ~touch.bytes;
            }
            earlier.hidden = earlier.touch.instruction != running_;
        }
    }
    accesses.erase(std::remove_if(accesses.begin(), accesses.end(), [](const Access& a) { return a.touch.bytes == 0; }),
                   accesses.end());
    if (writes && accesses.empty()) {
        storage.free_overflow.push_back(history.overflow);
        history = {touch, {}, {}, 0};
    } else {
        accesses.push_back({touch, writes});
    }
}

}  // namespace ascendsim
