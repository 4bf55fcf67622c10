// The record that every executed instruction leaves, for the checks and for the timing model.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "ascendsim/isa.h"

namespace ascendsim {

constexpr int kPipeCount = 7;

// Ids grow in program order and start at 1; 0 means none.
using InstructionId = uint32_t;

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

struct Instruction {
    enum class Kind : uint8_t { kWork, kSet, kCrossCoreSet, kWait, kBarrier };

    Call call;
    Kind kind;
    Pipe pipe;
    uint16_t core;
    uint16_t agent;  // Its place in a vector clock.
    uint8_t unit_flag = 0;
    float cycles = 0;   // While it holds the pipe.
    float latency = 0;  // After that, until its result can be used.
    uint32_t bytes = 0;
    uint32_t first_dependency = 0;  // Instructions that must finish before it starts, in Program::dependencies.
    uint32_t dependency_count = 0;
    InstructionId streams_from = 0;  // Unit flags let it trail this instruction.
    Transfer transfer = {};
};

struct Program {
    std::deque<Instruction> instructions;
    std::vector<InstructionId> dependencies;

    Instruction& operator[](InstructionId id) { return instructions[id - 1]; }
    const Instruction& operator[](InstructionId id) const { return instructions[id - 1]; }
    InstructionId last() const { return static_cast<InstructionId>(instructions.size()); }

    void make_last_depend_on(InstructionId earlier) {
        Instruction& instruction = instructions.back();
        if (instruction.dependency_count++ == 0) instruction.first_dependency = dependencies.size();
        dependencies.push_back(earlier);
    }
};

}  // namespace ascendsim
