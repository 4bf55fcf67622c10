// The state of one cube or vector core.
#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <memory>
#include <tuple>
#include <vector>

#include "fiber.h"
#include "instruction.h"
#include "storage.h"

namespace ascendsim {

// A core's agents are its pipes, and the scalar unit's loads from and stores to global memory. Those go through its
// data cache: a load is done when it returns, and a store reaches nobody else until the cache is cleaned.
constexpr int kGlobalLoads = kPipeCount;
constexpr int kGlobalStores = kPipeCount + 1;
constexpr int kAgentsPerCore = kPipeCount + 2;

// For each agent of the chip, its latest instruction that is known to have finished.
using Clock = std::vector<InstructionId>;

inline void join(Clock& into, const Clock& from) {
    for (size_t agent = 0; agent < into.size(); ++agent) into[agent] = std::max(into[agent], from[agent]);
}

struct Flag {
    InstructionId set_by = 0;
    Clock clock;
};

// One count of a cross-core flag, with the sets that made it.
struct Signal {
    std::vector<InstructionId> sets;
    Clock clock;
};

// Flags of cross-core mode 4 are separate from those of the other modes, and are kept from this id on.
constexpr int kPairedFlagBase = 100;

struct UnitFlag {
    bool full = false;
    InstructionId changed_by = 0;
};

struct Core {
    int index = 0;
    int group = 0;  // A cube core and its vector cores.
    std::string name;
    CoreIdentity identity{};
    std::unique_ptr<Fiber> fiber;
    std::array<std::unique_ptr<Storage>, static_cast<int>(Memory::kGlobal)> buffers;

    std::array<Clock, kPipeCount> clocks;
    std::array<InstructionId, kAgentsPerCore> latest{};
    std::map<std::tuple<Pipe, Pipe, int>, Flag> flags;
    std::map<std::pair<int, int>, std::deque<Signal>> sent;  // By mode and id, until the other senders catch up.
    std::map<int, std::deque<std::shared_ptr<const Signal>>> received;
    const Call* waiting_in = nullptr;
    int waiting_for = 0;

    std::vector<UnitFlag> unit_flags;
    std::vector<uint64_t> cached_lines;
    MaskRegister mask;
    NzToNdRegister nz_to_nd;
    std::array<uint16_t, 4> merged_counts{};

    int agent(int local) const { return index * kAgentsPerCore + local; }
    Clock& clock(Pipe pipe) { return clocks[static_cast<int>(pipe)]; }

    // What is known once everything issued to `pipe` so far has finished.
    void snapshot(Pipe pipe, Clock& into) {
        const int local = static_cast<int>(pipe);
        into = clocks[local];
        into[agent(local)] = latest[local];
    }

    // The scalar unit issues for every pipe, so what it has waited for, they all have.
    void learn(Pipe pipe, const Clock& known) {
        if (pipe != Pipe::kScalar) return join(clock(pipe), known);
        for (Clock& each : clocks) join(each, known);
    }
};

}  // namespace ascendsim
