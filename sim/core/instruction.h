// The record of an executed instruction, which lives until the timing model is done with it.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>

#include "ascendsim/isa.h"

namespace ascendsim {

constexpr int kPipeCount = 7;

// Ids grow in the order of execution and start at 1; 0 means none.
using InstructionId = uint32_t;

// All that the checks keep of an instruction.
struct Stamp {
    static constexpr uint32_t kLabels = 1U << 15;

    InstructionId id;
    uint32_t label : 15;  // Its call and source line.
    uint32_t agent : 14;  // Its place in a vector clock.
    uint32_t unit_flag : 2;
    uint32_t is_atomic : 1;
};

// The global memory side of a copy.
struct Transfer {
    uint64_t address = 0;  // In a made-up address space, so that times do not depend on the host's allocator.
    int64_t step = 0;
    uint32_t row_bytes = 0;
    uint32_t rows = 0;
    bool writes = false;
    bool bypass_l2 = false;
    Memory on_chip = Memory::kNone;
};

// When one count of a cross-core flag can be seen.
struct Arrival {
    size_t missing_sets = 0;
    double time = 0;
};

// Of the kernel's own code.
struct BlockCounts {
    uint32_t run = 0;
    uint32_t fresh = 0;  // Those that the core had never run, and so has to fetch.
};

struct Instruction {
    enum class Kind : uint8_t { kWork, kSet, kCrossCoreSet, kWait, kBarrier };
    static constexpr double kPending = -1;

    InstructionId id;
    uint16_t label;
    uint16_t core;
    Kind kind;
    Pipe pipe;
    BlockCounts code_before;
    float cycles = 0;   // While it holds the pipe.
    float latency = 0;  // After that, until its result can be used.
    uint32_t bytes = 0;
    std::array<InstructionId, kPipeCount> after = {};  // Of each pipe of its core, what must finish before it starts.
    InstructionId streams_from = 0;                    // Unit flags let it trail this instruction.
    std::shared_ptr<Arrival> arrival = nullptr;        // Of a cross-core set or wait.
    Transfer transfer = {};

    // In cycles.
    double issued = kPending;
    double start = kPending;
    double done = kPending;
    double landed = kPending;
};

// A core's records, in order.
using Records = std::deque<Instruction>;

}  // namespace ascendsim
