// Vector instructions that move elements without computing: Brcb, GatherMask and Gather.
#include "vector_unit.h"

namespace ascendsim {
namespace {

void require_movable(const Machine& machine, DType type) {
    const int64_t bytes = size_of(type);
    if (bytes == 2 || bytes == 4 || (bytes == 1 && machine.chip.traits.has_more_vector_types)) return;
    machine.fail("unsupported", text(machine.chip.name, " has no basic form of this for ", type));
}

bool fixed_pattern_keeps(int pattern, int64_t lane) {
    if (pattern <= 2) return lane % 2 == pattern - 1;
    return pattern == 7 || lane % 4 == pattern - 3;
}

}  // namespace

void broadcast_blocks(const Call& call, const Operand& dst, const Address& src, int64_t repeats) {
    Machine& machine = Machine::current();
    Instruction& record = machine.issue(call, Pipe::kVector);
    require_movable(machine, src.type);
    const int64_t element = size_of(src.type);
    const Place from = machine.locate_in(Memory::kUb, src, kBlockBytes);
    machine.locate(dst.at, 1);
    const VectorOperand to(machine, dst, kRepeatBytes / element);
    if (to.block_step == 0) machine.fail("parameter", "the destination's block stride is 0");
    const int64_t source_bytes = repeats * kBlocksPerRepeat * element;
    const Bytes values = machine.read(from, 0, source_bytes);
    for (int64_t i = 0; i < repeats * kBlocksPerRepeat; ++i) {
        const int64_t offset = to.offset(i / kBlocksPerRepeat, i % kBlocksPerRepeat * kBlockBytes);
        if (to.place.offset + offset < from.offset + source_bytes && to.place.offset + offset >= from.offset) {
            machine.fail("parameter", "the source and the destination overlap");
        }
        const Bytes block = machine.write(to.place, offset, kBlockBytes);
        for (int64_t at = 0; at < kBlockBytes; at += element) (block + at).assign(values + i * element, element);
    }
    if (machine.chip.traits.every_call_sets_mask) set_mask(machine, ~uint64_t{0}, ~uint64_t{0});
    charge_vector(machine, record, static_cast<double>(repeats), repeats * kRepeatBytes);
}

uint64_t compact(const Call& call, const Compaction& compaction) {
    Machine& machine = Machine::current();
    Instruction& record = machine.issue(call, Pipe::kVector);
    require_movable(machine, compaction.dst.type);
    // The parameter has 16 bits, but the instruction's field has 8.
    require_range(call, "repeatTimes", compaction.repeats, 0, 255);
    const int64_t element = size_of(compaction.dst.type);
    const int64_t lanes = compaction.elements_per_repeat;
    const Place to = machine.locate_in(Memory::kUb, compaction.dst, kBlockBytes);
    machine.locate(compaction.src.at, 1);
    const VectorOperand from(machine, compaction.src, lanes);
    const VectorOperand pattern(machine, compaction.pattern, lanes);
    if (compaction.fixed_pattern == 0) machine.locate(compaction.pattern.at, 1);

    int64_t kept = 0;
    std::vector<uint8_t> data(lanes * element);
    std::vector<uint8_t> state(lanes * element);
    const Bytes staged{data.data(), state.data()};
    for (int64_t repeat = 0; repeat < compaction.repeats; ++repeat) {
        from.for_each_piece(repeat, 0, lanes * element, [&](int64_t offset, int64_t at, int64_t count) {
            (staged + at).assign(machine.read(from.place, offset, count), count);
        });
        const Bytes bits =
            pattern.present ? machine.read(pattern.place, pattern.offset(repeat, 0), ceil_div(lanes, 8)) : Bytes{};
        int64_t count = 0;
        for (int64_t lane = 0; lane < lanes; ++lane) {
            if (pattern.present && (bits.state[lane / 8] >> (lane % 8) & 1U) == 0 &&
                machine.options.check_uninitialised) {
                machine.fail("uninitialised", text("bit ", lane, " of repeat ", repeat,
                                                   " of the pattern in UB depends on memory that was never written"));
            }
            const bool keeps = pattern.present ? (bits.data[lane / 8] >> (lane % 8) & 1U) != 0
                                               : fixed_pattern_keeps(compaction.fixed_pattern, lane);
            if (keeps) (staged + count++ * element).assign(staged + lane * element, element);
        }
        if (count > 0) machine.write(to, kept * element, count * element).assign(staged, count * element);
        kept += count;
    }
    // The reference leaves open what happens to the rest of the last block, so it counts as written.
    if (kept > 0) machine.write(to, kept * element, round_up(kept * element, kBlockBytes) - kept * element);
    machine.core->state(Register::kMaskCounts).value = 0;
    if (machine.chip.traits.every_call_sets_mask) set_mask(machine, compaction.mask, 0);
    const int64_t repeats = compaction.repeats * ceil_div(lanes * element, kRepeatBytes);
    charge_vector(machine, record, static_cast<double>(repeats) * machine.chip.compact_cycles, kept * element);
    // The count comes back through a register, which the scalar unit waits for if the kernel uses it.
    if (pattern.present) machine.stall_scalar(call);
    return kept;
}

void gather(const Call& call, const Address& dst, const Address& src, const Address& offsets, int64_t count) {
    Machine& machine = Machine::current();
    Instruction& record = machine.issue(call, Pipe::kVector);
    require_movable(machine, dst.type);
    const int64_t element = size_of(dst.type);
    const Place from = machine.locate_in(Memory::kUb, src, element);
    const Bytes where = machine.read(machine.locate_in(Memory::kUb, offsets, kBlockBytes), 0, count * 4);
    const Place to = machine.locate_in(Memory::kUb, dst, kBlockBytes);
    const Bytes out = machine.write(to, 0, count * element);
    for (int64_t i = 0; i < count; ++i) {
        if (machine.options.check_uninitialised && !(where + i * 4).defined(4)) {
            machine.fail("uninitialised", text("offset ", i, " in UB depends on memory that was never written"));
        }
        const int64_t offset = where.get<uint32_t>(i);
        if (offset % element != 0) machine.fail("misaligned", text("offset ", offset, " is no multiple of ", element));
        if (from.offset + offset >= to.offset && from.offset + offset < to.offset + count * element) {
            machine.fail("parameter", "the source and the destination overlap");
        }
        (out + i * element).assign(machine.read(from, offset, element), element);
    }
    forget_mask(machine);
    charge_vector(machine, record, static_cast<double>(count) / machine.chip.gather_elements, count * element);
}

}  // namespace ascendsim
