// Race detection: two accesses to one byte, one of them a write, need a chain of flags and barriers between them.
#include "machine.h"

namespace ascendsim {
namespace {

// What the compiler's auto-sync covers: on a vector core, dependent vector instructions and the scalar unit.
bool compiler_orders(Stamp earlier, Stamp later) {
    if (core_of(earlier) != core_of(later) || local_agent_of(earlier) == kCachedStores) return false;
    if (pipe_of(earlier) == Pipe::kScalar || pipe_of(later) == Pipe::kScalar) return true;
    return pipe_of(earlier) == Pipe::kVector && pipe_of(later) == Pipe::kVector;
}

bool unit_flags_order(Stamp earlier, Stamp later) {
    if (earlier.unit_flag == 0 || later.unit_flag == 0) return false;
    return earlier.agent != later.agent || earlier.unit_flag == 3;
}

const char* hint(Stamp earlier, Stamp later) {
    if (local_agent_of(earlier) == kCachedStores) {
        return "\n  A scalar store takes its whole 64-byte cache line, until DataCacheCleanAndInvalid writes that line "
               "back.";
    }
    return earlier.agent == later.agent ? "\n  Instructions of one pipe overlap unless a PipeBarrier parts them." : "";
}

}  // namespace

void Machine::require_order(Stamp earlier, bool wrote, const Storage& storage, int64_t block, bool writes) {
    InstructionId& cleared = known_ordered_[earlier.id % known_ordered_.size()];
    if (earlier.id == running.id || cleared == earlier.id) return;
    const Pipe pipe = pipe_of(running);
    const bool both_scalar = pipe == Pipe::kScalar && core_of(earlier) == core->index && pipe_of(earlier) == pipe;
    if (both_scalar || core->clock(pipe)[earlier.agent] >= earlier.id) {
        cleared = earlier.id;
        return;
    }
    if (&storage == core->buffers[static_cast<int>(Memory::kL0c)].get() && unit_flags_order(earlier, running)) return;
    const bool chip_orders = chip.traits.orders_vector_calls && pipe == Pipe::kVector && earlier.agent == running.agent;
    if (chip_orders || (options.auto_sync && !core->identity.is_cube && compiler_orders(earlier, running))) {
        Clock known = core->clock(pipe_of(earlier));
        known[earlier.agent] = earlier.id;
        core->learn(pipe, known);
        wait_for(pipe_of(earlier), earlier.id);
    } else if (options.check_races && !is_waived_again("race", {earlier, running})) {
        report("race",
               text("nothing orders these accesses to ", storage.region.name, ", at bytes ", block * kBlockBytes, "..",
                    (block + 1) * kBlockBytes, "\n  ", wrote ? "write" : "read", " by ", describe(earlier), "\n  ",
                    writes ? "write" : "read", " by ", describe(running), hint(earlier, running)),
               {earlier, running});
    }
    cleared = earlier.id;
}

void Machine::track(Storage& storage, int64_t offset, int64_t count, bool writes) {
    const int64_t end = offset + count;
    for (int64_t block = offset / kBlockBytes; block * kBlockBytes < end; ++block) {
        const int64_t first = block * kBlockBytes;
        uint32_t bytes = ~0U;
        if (offset > first) bytes <<= offset - first;
        if (end < first + kBlockBytes) bytes &= ~0U >> (first + kBlockBytes - end);

        History& history = storage.history[block];
        const Touch touch{running, bytes};
        const Touch replaced = writes ? history.write : history.read;
        // A read may replace an earlier read of its own pipe: whatever waits for it has waited for that one too.
        // Only an instruction that works in place has not, so the replaced read is kept for its write.
        const bool can_replace =
            (replaced.bytes & ~bytes) == 0 && (writes || replaced.bytes == 0 || replaced.by.agent == running.agent);
        if (history.overflows() || !can_replace || (writes && running.is_atomic != 0)) {
            track_in_overflow(storage, block, touch, writes);
            continue;
        }
        const History before = history;
        if ((history.write.bytes & bytes) != 0) require_order(history.write.by, true, storage, block, writes);
        if (writes) {
            for (Touch* read : {&history.read, &history.hidden_read}) {
                if ((read->bytes & bytes) != 0) require_order(read->by, false, storage, block, true);
                read->bytes &= ~bytes;
            }
            history.write = touch;
        } else {
            if (history.read.by.id != running.id) history.hidden_read = history.read;
            history.read = touch;
        }
        // Whole blocks that follow with the same past get the same verdict.
        if (bytes != ~0U) continue;
        const History after = history;
        History* next = &history + 1;
        const History* const stop = storage.history.data() + end / kBlockBytes;
        while (next < stop && std::memcmp(next, &before, sizeof(History)) == 0) *next++ = after;
        block += next - &history - 1;
    }
}

void Machine::track_in_overflow(Storage& storage, int64_t block, Touch touch, bool writes) {
    History& history = storage.history[block];
    if (!history.overflows()) {
        if (storage.free_overflow.empty()) {
            storage.overflow.emplace_back();
            storage.free_overflow.push_back(storage.overflow.size());
        }
        const uint32_t index = storage.free_overflow.back();
        storage.free_overflow.pop_back();
        storage.overflow[index - 1] = {
            {history.write, true}, {history.hidden_read, false, true}, {history.read, false}};
        history = History::overflowing(index);
    }
    std::vector<Access>& accesses = storage.overflow[history.overflow_index() - 1];
    const auto overlaps_own_read = [&](const Access& each) {
        return each.touch.by.id == running.id && (each.touch.bytes & touch.bytes) != 0;
    };
    const bool reads_again = !writes && std::any_of(accesses.begin(), accesses.end(), overlaps_own_read);
    const bool is_atomic = writes && running.is_atomic != 0;
    for (Access& earlier : accesses) {
        if ((earlier.touch.bytes & touch.bytes) == 0) continue;
        const Stamp by = earlier.touch.by;
        const bool commutes = is_atomic && earlier.writes && by.is_atomic != 0;
        if ((writes || earlier.writes) && !commutes) require_order(by, earlier.writes, storage, block, writes);
        if (writes) {
            // Atomic writes are not ordered among themselves, so each must still meet what came before them all.
            if (!is_atomic || (commutes && by.agent == running.agent)) earlier.touch.bytes &= ~touch.bytes;
        } else if (!earlier.writes && by.agent == running.agent) {
            if (by.id == running.id || (earlier.hidden && !reads_again)) earlier.touch.bytes &= ~touch.bytes;
            earlier.hidden = by.id != running.id;
        }
    }
    accesses.erase(std::remove_if(accesses.begin(), accesses.end(), [](const Access& a) { return a.touch.bytes == 0; }),
                   accesses.end());
    if (writes && !is_atomic && accesses.empty()) {
        storage.free_overflow.push_back(history.overflow_index());
        history = {touch, {}, {}};
    } else {
        accesses.push_back({touch, writes});
    }
}

}  // namespace ascendsim
