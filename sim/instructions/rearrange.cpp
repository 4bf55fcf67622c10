// Vector instructions that move elements without computing: Brcb, gathers, transposes and interleaving.
#include "vector_unit.h"

namespace ascendsim {
namespace {

void require_movable(const Machine& machine, DType type) {
    const int64_t bytes = size_of(type);
    if (bytes == 2 || bytes == 4 || machine.chip.traits.has_more_vector_types) return;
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
            machine.report("parameter", "the source and the destination overlap");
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

void gather(const Call& call, const Gathering& gathering) {
    Machine& machine = Machine::current();
    Instruction& record = machine.issue(call, Pipe::kVector);
    require_movable(machine, gathering.table.type);
    const int64_t element = gathering.moves_blocks ? kBlockBytes : size_of(gathering.table.type);
    const int64_t width = kRepeatBytes / element;
    const Place table = machine.locate_in(Memory::kUb, gathering.table, element);
    const Place offsets = machine.locate_in(Memory::kUb, gathering.offsets, kBlockBytes);
    machine.locate(gathering.dense.at, 1);
    const VectorOperand dense(machine, gathering.dense, kRepeatBytes / size_of(gathering.table.type));
    const Coverage coverage = cover(machine, gathering.lanes, width);
    const int64_t dense_end =
        coverage.repeats == 0 ? 0 : dense.offset(coverage.repeats - 1, coverage.last_runs.back().end * element - 1) + 1;
    int64_t count = 0;
    const auto move = [&](const Bytes& where, const Bytes& lane, int64_t index) {
        if (machine.options.check_uninitialised && !where.defined(4)) {
            machine.fail("uninitialised", text("offset ", index, " in UB depends on memory that was never written"));
        }
        const int64_t offset = where.get<uint32_t>(0);
        if (offset % element != 0) machine.fail("misaligned", text("offset ", offset, " is no multiple of ", element));
        const int64_t into_dense = table.offset + offset - dense.place.offset;
        if (into_dense >= 0 && into_dense < dense_end)
            machine.fail("parameter", "the source and the destination overlap");
        gathering.scatters ? machine.write(table, offset, element).assign(lane, element)
                           : lane.assign(machine.read(table, offset, element), element);
        ++count;
    };
    for (int64_t repeat = 0; repeat < coverage.repeats; ++repeat) {
        for (const Run& run : coverage.of(repeat)) {
            dense.for_each_piece(repeat, run.begin * element, run.end * element,
                                 [&](int64_t offset, int64_t at, int64_t bytes) {
                                     const int64_t first = repeat * width + at / element;
                                     const Bytes where = machine.read(offsets, first * 4, bytes / element * 4);
                                     const Bytes lanes = gathering.scatters ? machine.read(dense.place, offset, bytes)
                                                                            : machine.write(dense.place, offset, bytes);
                                     for (int64_t i = 0; i < bytes / element; ++i)
                                         move(where + i * 4, lanes + i * element, first + i);
                                 });
        }
    }
    forget_mask(machine);
    charge_vector(machine, record, static_cast<double>(count) / machine.chip.gather_elements, count * element);
}

void transpose_blocks(const Call& call, const BlockTranspose& transpose) {
    Machine& machine = Machine::current();
    Instruction& record = machine.issue(call, Pipe::kVector);
    constexpr int64_t kLines = 16;
    const int64_t element = size_of(transpose.src[0].type);
    if (element > 4) machine.fail("unsupported", text("blocks of ", transpose.src[0].type, " cannot be transposed"));
    const int64_t taken = std::min(kBlockBytes, kLines * element);  // Of each block.
    uint8_t staged[2][kLines * kBlockBytes];
    const Bytes turned{staged[0], staged[1]};
    // With one repeat, the hardware steps before it starts.
    const int64_t first = transpose.repeats == 1 ? 1 : 0;
    for (int64_t repeat = first; repeat < first + transpose.repeats; ++repeat) {
        for (int64_t line = 0; line < kLines; ++line) {
            const Bytes block =
                machine.read(machine.locate_in(Memory::kUb, transpose.src[line], kBlockBytes),
                             repeat * transpose.src_step + (transpose.src_high_half ? kBlockBytes - taken : 0), taken);
            for (int64_t i = 0; i < taken / element; ++i)
                (turned + (i * kLines + line) * element).assign(block + i * element, element);
        }
        for (int64_t line = 0; line < kLines; ++line) {
            machine
                .write(machine.locate_in(Memory::kUb, transpose.dst[line], kBlockBytes),
                       repeat * transpose.dst_step + (transpose.dst_high_half ? kBlockBytes - taken : 0), taken)
                .assign(turned + line * taken, taken);
        }
    }
    charge_vector(machine, record, 2.0 * static_cast<double>(transpose.repeats), transpose.repeats * kLines * taken);
}

void transpose_matrix(const Call& call, const Address& dst, const Address& src, int64_t rows, int64_t columns) {
    Machine& machine = Machine::current();
    Instruction& record = machine.issue(call, Pipe::kVector);
    const int64_t element = size_of(src.type);
    const int64_t bytes = rows * columns * element;
    if (std::abs(dst.offset - src.offset) < bytes) machine.fail("parameter", "the source and the destination overlap");
    const Bytes from = machine.read(machine.locate_in(Memory::kUb, src, kBlockBytes), 0, bytes);
    const Bytes to = machine.write(machine.locate_in(Memory::kUb, dst, kBlockBytes), 0, bytes);
    for (int64_t i = 0; i < rows * columns; ++i)
        (to + (i % columns * rows + i / columns) * element).assign(from + i * element, element);
    // The card takes three passes, through temporary space.
    charge_vector(machine, record, static_cast<double>(3 * ceil_div(bytes, kRepeatBytes)), bytes);
}

void interleave(const Call& call, const Address (&dst)[2], const Address (&src)[2], int64_t count, bool undoes) {
    Machine& machine = Machine::current();
    Instruction& record = machine.issue(call, Pipe::kVector);
    const int64_t element = size_of(src[0].type);
    const int64_t bytes = count * element;
    std::vector<uint8_t> staged(4 * bytes);
    const Bytes both{staged.data(), staged.data() + 2 * bytes};
    for (int64_t list = 0; list < 2; ++list) {
        (both + list * bytes).assign(machine.read(machine.locate_in(Memory::kUb, src[list], element), 0, bytes), bytes);
    }
    for (int64_t list = 0; list < 2; ++list) {
        const Bytes to = machine.write(machine.locate_in(Memory::kUb, dst[list], kBlockBytes), 0, bytes);
        for (int64_t i = 0; i < count; ++i) {
            const int64_t place = list * count + i;
            (to + i * element)
                .assign(both + (undoes ? 2 * i + list : place % 2 * count + place / 2) * element, element);
        }
    }
    charge_vector(machine, record, static_cast<double>(2 * ceil_div(bytes, kRepeatBytes)), 2 * bytes);
}

}  // namespace ascendsim
