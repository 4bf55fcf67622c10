// The state of one cube or vector core.
#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <memory>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "basic_blocks.h"
#include "fiber.h"
#include "instruction.h"
#include "storage.h"
#include "vector_function_state.h"

namespace ascendsim {

// A core's agents are its pipes, and two for the scalar unit's dealings with the rest of the chip. A load from global
// memory, a write-back of its data cache and a wait for another core are done when they return. A store stays in the
// cache, so nobody ever learns that it has finished.
constexpr int kBlocking = kPipeCount;
constexpr int kCachedStores = kPipeCount + 1;
constexpr int kAgentsPerCore = kPipeCount + 2;

inline int core_of(Stamp stamp) { return static_cast<int>(stamp.agent) / kAgentsPerCore; }
inline int local_agent_of(Stamp stamp) { return static_cast<int>(stamp.agent) % kAgentsPerCore; }
inline Pipe pipe_of(Stamp stamp) {
    return local_agent_of(stamp) < kPipeCount ? static_cast<Pipe>(local_agent_of(stamp)) : Pipe::kScalar;
}

// For each agent of the chip, its latest instruction that is known to have finished.
using Clock = std::vector<InstructionId>;

inline void join(Clock& into, const Clock& from) {
    for (size_t agent = 0; agent < into.size(); ++agent) into[agent] = std::max(into[agent], from[agent]);
}

struct Flag {
    Stamp set_by{};
    Clock clock;
};

// One count of a cross-core flag.
struct Signal : Arrival {
    Stamp first_set{};
    Clock clock;
    size_t receivers = 0;
    std::vector<Stamp> waits;
};
using Signals = std::deque<std::shared_ptr<Signal>>;

// A core's sets of one flag.
struct Sent {
    Signals recent;         // As many as the flag can count.
    size_t incomplete = 0;  // The last of them, which other senders have yet to match.
};

// Flags of cross-core mode 4 are separate from those of the other modes, and are kept from this id on.
constexpr int kPairedFlagBase = 100;
// Not a flag: a mailbox, or the messages between the Matmul object's two ends.
constexpr int kMessages = -1;

struct UnitFlag {
    bool full = false;
    Stamp changed_by{};
    std::shared_ptr<const Clock> known;  // What that instruction had waited for.
};

// A line of writable global memory in the scalar unit's data cache.
struct CachedLine {
    Storage* storage;
    int64_t offset;
    Stamp filled_by;
    uint64_t raced_bytes;  // Their last write may have come after the fill.
    bool is_dirty;
};

struct RegisterState {
    uint64_t value = 0;
    Call set_by{nullptr, Site::here()};

    bool is_set() const { return set_by.name != nullptr; }
};

// Work that a vector core has asked of its cube core.
struct Request {
    int client;
    void (*work)(void*);
    void* argument;
};

struct Core {
    int index = 0;
    int group = 0;  // A cube core and its vector cores.
    std::string name;
    CoreIdentity identity{};
    std::unique_ptr<Fiber> fiber;
    std::array<std::unique_ptr<Storage>, static_cast<int>(Memory::kGlobal)> buffers;

    std::array<Clock, kPipeCount> clocks;
    std::array<Stamp, kAgentsPerCore> latest{};
    std::map<std::tuple<Pipe, Pipe, int>, Flag> flags;  // Those of buffers have negative ids.
    std::map<int, Flag> unlocked;                       // By mutex. One that is locked has no setter.
    std::map<std::pair<int, int>, Sent> sent;           // By mode and id.
    std::map<int, Signals> received;
    const Call* waiting_in = nullptr;
    const Signals* waiting_on = nullptr;
    int waiting_for = 0;

    bool holds_only_a_pipe = false;  // In that wait.
    Records records;
    BasicBlocks basic_blocks;

    std::vector<UnitFlag> unit_flags;
    std::vector<uint64_t> recent_lines;  // For the timing model, which evicts. The checks cannot count on that.
    std::unordered_map<uint64_t, CachedLine> cached_lines;
    std::array<RegisterState, static_cast<int>(Register::kCount)> registers;
    std::array<CopyLoops, 2> copy_loops;
    std::array<uint16_t, 4> merged_counts{};
    VectorFunction function;
    std::deque<Request> requests;
    const Call* composite = nullptr;
    std::vector<char> local_variables;  // While another core runs.

    int agent(int local) const { return index * kAgentsPerCore + local; }
    RegisterState& state(Register which) { return registers[static_cast<int>(which)]; }
    bool control_bit(int bit) { return ((state(Register::kControlFlips).value ^ kUsualControl) >> bit & 1U) != 0; }
    bool is_blocked() { return waiting_in != nullptr && waiting_on->empty(); }
    Clock& clock(Pipe pipe) { return clocks[static_cast<int>(pipe)]; }

    // What is known once everything issued to `pipe` so far has finished.
    void snapshot(Pipe pipe, Clock& into) {
        const int local = static_cast<int>(pipe);
        into = clocks[local];
        into[agent(local)] = latest[local].id;
    }

    // The scalar unit has finished this instruction before it issues any other.
    void block_on(InstructionId id) {
        for (Clock& each : clocks) each[agent(kBlocking)] = id;
    }

    // The scalar unit issues for every pipe, so what it has waited for, they all have.
    void learn(Pipe pipe, const Clock& known) {
        if (pipe != Pipe::kScalar) return join(clock(pipe), known);
        for (Clock& each : clocks) join(each, known);
    }
};

}  // namespace ascendsim
