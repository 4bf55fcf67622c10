// What all vector instructions share: where their blocks lie, and what they cost.
#pragma once

#include "../core/machine.h"

namespace ascendsim {

constexpr int64_t kBlocksPerRepeat = 8;

struct VectorOperand {
    VectorOperand() = default;
    VectorOperand(Machine& machine, const Operand& operand, int64_t lanes_per_repeat)
        : present(operand.at.memory != Memory::kNone),
          is_bits(operand.at.type == DType::kBit),
          is_nibbles(operand.at.type == DType::kInt4) {
        if (!present) return;
        place = machine.locate_in(Memory::kUb, operand.at, kBlockBytes);
        element = size_of(operand.at.type);
        bytes = is_bits ? lanes_per_repeat / 8 : lanes_per_repeat * element / (is_nibbles ? 2 : 1);
        block_step = operand.block_stride * kBlockBytes;
        repeat_step = operand.repeat_stride < 0 ? bytes : operand.repeat_stride * kBlockBytes;
    }

    int64_t offset(int64_t repeat, int64_t byte) const {
        return repeat * repeat_step + byte / kBlockBytes * block_step + byte % kBlockBytes;
    }
    int64_t block_address(int64_t repeat, int64_t block) const {
        return place.offset + offset(repeat, block * kBlockBytes);
    }
    int64_t blocks() const { return ceil_div(bytes, kBlockBytes); }

    // Calls visit(offset in the operand, offset in the repeat, count) for each contiguous piece of bytes begin..end.
    template <typename Visit>
    void for_each_piece(int64_t repeat, int64_t begin, int64_t end, const Visit& visit) const {
        while (begin < end) {
            const int64_t stop = block_step == kBlockBytes ? end : std::min(end, round_up(begin + 1, kBlockBytes));
            visit(offset(repeat, begin), begin, stop - begin);
            begin = stop;
        }
    }

    bool present = false;
    bool is_bits = false;
    bool is_nibbles = false;
    Place place{};
    int64_t element = 0;
    int64_t bytes = 0;  // Of one repeat.
    int64_t block_step = 0;
    int64_t repeat_step = 0;
};

struct Run {
    int64_t begin;
    int64_t end;
};

// The active lanes of each repeat. Only a count can leave the last one shorter.
struct Coverage {
    int64_t repeats;
    std::vector<Run> runs;
    std::vector<Run> last_runs;

    const std::vector<Run>& of(int64_t repeat) const { return repeat + 1 == repeats ? last_runs : runs; }
};

// Also leaves the mask register as the call does.
Coverage cover(Machine& machine, const Lanes& lanes, int64_t width);
void set_mask(Machine& machine, uint64_t low, uint64_t high);

// After a call that sets several masks on its way, and whose last is not documented.
inline void forget_mask(const Machine& machine) {
    if (machine.chip.traits.every_call_sets_mask) machine.core->state(Register::kMaskLow) = {};
}

inline void charge_vector(const Machine& machine, Instruction& instruction, double cycles, int64_t bytes) {
    instruction.cycles = static_cast<float>(machine.chip.vector_start + cycles);
    instruction.latency = static_cast<float>(machine.chip.vector_drain);
    instruction.bytes = bytes;
}

}  // namespace ascendsim
