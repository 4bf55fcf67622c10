// Copies between memories.
#include "paths.h"

namespace ascendsim {
namespace {

struct Path {
    Memory from;
    Memory to;
    Pipe pipe;
    bool on_910b;
    bool on_950;
};

constexpr Path kPaths[] = {
    {Memory::kGlobal, Memory::kUb, Pipe::kMte2, true, true},
    {Memory::kGlobal, Memory::kL1, Pipe::kMte2, true, true},
    {Memory::kGlobal, Memory::kL0a, Pipe::kMte2, true, false},
    {Memory::kGlobal, Memory::kL0b, Pipe::kMte2, true, false},
    {Memory::kUb, Memory::kGlobal, Pipe::kMte3, true, true},
    {Memory::kUb, Memory::kUb, Pipe::kVector, true, true},
    {Memory::kUb, Memory::kL1, Pipe::kMte3, false, true},
    {Memory::kL1, Memory::kGlobal, Pipe::kMte3, true, false},
    {Memory::kL1, Memory::kL0a, Pipe::kMte1, true, true},
    {Memory::kL1, Memory::kL0b, Pipe::kMte1, true, true},
    {Memory::kL1, Memory::kBias, Pipe::kMte1, true, true},
    {Memory::kL0c, Memory::kGlobal, Pipe::kFixpipe, true, true},
    {Memory::kL0c, Memory::kL1, Pipe::kFixpipe, true, true},
    {Memory::kL0c, Memory::kUb, Pipe::kFixpipe, false, true},
};

int64_t alignment_of(Memory memory, int64_t global_alignment) {
    if (memory == Memory::kGlobal) return global_alignment;
    if (memory == Memory::kL0a || memory == Memory::kL0b) return kFractalBytes;
    return memory == Memory::kL0c || memory == Memory::kBias ? 2 * kBlockBytes : kBlockBytes;
}

void fill(const Bytes& target, int64_t count, uint64_t value, int64_t value_bytes) {
    for (int64_t i = 0; i < count; ++i) target.data[i] = static_cast<uint8_t>(value >> (i % value_bytes * 8));
    target.mark(count, true);
}

}  // namespace

Route begin_copy(Machine& machine, const Call& call, const Address& dst, const Address& src, int64_t global_alignment) {
    const auto* path = std::find_if(std::begin(kPaths), std::end(kPaths), [&](const Path& each) {
        return each.from == src.memory && each.to == dst.memory && machine.chip.traits.pick(each.on_910b, each.on_950);
    });
    Instruction& instruction = machine.issue(call, path == std::end(kPaths) ? Pipe::kScalar : path->pipe);
    if (path == std::end(kPaths)) {
        machine.fail("unsupported", text(machine.chip.name, " has no path from ", src.memory, " to ", dst.memory));
    }
    Core* owner = machine.core;
    if (src.memory == Memory::kUb && dst.memory == Memory::kL1) owner = &machine.cube_core(owner->group);
    if (src.memory == Memory::kL0c && dst.memory == Memory::kUb) owner = &machine.vector_core(owner->group, 0);
    const Place from = machine.locate(src, alignment_of(src.memory, global_alignment));
    return {instruction, machine.locate(dst, alignment_of(dst.memory, global_alignment), *owner), from};
}

void charge_copy(const Machine& machine, const Route& route, const Address& dst, const Address& src, const Rows& rows) {
    const Chip& chip = machine.chip;
    Instruction& instruction = route.instruction;
    instruction.bytes = rows.count * rows.bytes;
    const bool writes = dst.memory == Memory::kGlobal;
    if (writes || src.memory == Memory::kGlobal) {
        const Place& global = writes ? route.dst : route.src;
        instruction.transfer = {global.storage->model_address + global.offset,
                                writes ? rows.dst_step : rows.src_step,
                                static_cast<uint32_t>(rows.bytes),
                                static_cast<uint32_t>(rows.count),
                                writes,
                                (writes ? dst : src).bypass_l2,
                                (writes ? src : dst).memory};
        return;
    }
    double rate = chip.on_chip_rate;
    if (dst.memory == Memory::kL0a) rate = chip.l0a_rate;
    if (dst.memory == Memory::kL0b) rate = chip.l0b_rate;
    const bool is_vector = instruction.pipe == Pipe::kVector;
    instruction.cycles =
        static_cast<float>((is_vector ? chip.vector_start : chip.mte1_start) + instruction.bytes / rate);
    instruction.latency = is_vector ? static_cast<float>(chip.vector_drain) : 0;
}

void copy_rows(const Call& call, const Address& dst, const Address& src, const Rows& rows) {
    Machine& machine = Machine::current();
    const Route route = begin_copy(machine, call, dst, src, size_of(dst.type));
    if (dst.memory == Memory::kL0a || dst.memory == Memory::kL0b || src.memory == Memory::kL0c) {
        machine.fail("unsupported", text("this form of copy cannot go from ", src.memory, " to ", dst.memory));
    }
    if (rows.bytes == 0) return;
    for (int64_t row = 0; row < rows.count; ++row) {
        const Bytes from = machine.read(route.src, row * rows.src_step, rows.bytes);
        machine.write(route.dst, row * rows.dst_step, rows.bytes).assign(from, rows.bytes);
    }
    charge_copy(machine, route, dst, src, rows);
}

void copy_padded(const Call& call, const Address& dst, const Address& src, const Rows& rows, const Padding& padding) {
    Machine& machine = Machine::current();
    const Route route = begin_copy(machine, call, dst, src, 1);
    const bool inward = dst.memory != Memory::kGlobal;
    if ((inward ? dst : src).memory != Memory::kUb || (inward && src.memory != Memory::kGlobal)) {
        not_implemented(call, "DataCopyPad other than between GM and UB");
    }
    RegisterState& pad_value = machine.core->state(Register::kPadValue);
    if (padding.has_value) pad_value = {padding.value, call};
    if (rows.bytes == 0) return;
    const int64_t element = size_of(dst.type);
    const int64_t used = padding.left_bytes + rows.bytes;
    const int64_t padded = inward ? round_up(used + padding.right_bytes, kBlockBytes) : rows.bytes;
    for (int64_t row = 0; row < rows.count; ++row) {
        const Bytes from = machine.read(route.src, row * rows.src_step, rows.bytes);
        const Bytes to = machine.write(route.dst, row * rows.dst_step, padded);
        if (padded != rows.bytes) {
            if (padding.left_bytes + padding.right_bytes == 0) {
                for (int64_t at = used; at < padded; at += element) (to + at).assign(from, element);
            } else if (pad_value.is_set()) {
                fill(to, padded, pad_value.value, element);
            } else {
                to.poison(padded);
            }
        }
        (to + padding.left_bytes).assign(from, rows.bytes);
    }
    charge_copy(machine, route, dst, src, rows);
}

void copy_nd_to_nz(const Call& call, const Address& dst, const Address& src, const Rows& rows, const NzTarget& target) {
    Machine& machine = Machine::current();
    const Route route = begin_copy(machine, call, dst, src, 1);
    if (dst.memory != Memory::kL1 || src.memory != Memory::kGlobal)
        not_implemented(call, "ND to Nz other than GM to L1");
    if (rows.bytes == 0) return;
    for (int64_t row = 0; row < rows.count; ++row) {
        const Bytes from = machine.read(route.src, row * rows.src_step, rows.bytes);
        for (int64_t at = 0; at < rows.bytes; at += kBlockBytes) {
            const int64_t offset = row * target.row_step + at / kBlockBytes * target.column_step;
            const Bytes to = machine.write(route.dst, offset, kBlockBytes);
            const int64_t count = std::min(kBlockBytes, rows.bytes - at);
            to.assign(from + at, count);
            if (count < kBlockBytes) fill(to + count, kBlockBytes - count, 0, 1);
        }
    }
    charge_copy(machine, route, dst, src, rows);
}

void load_fractals(const Call& call, const Address& dst, const Address& src, const FractalGrid& grid) {
    Machine& machine = Machine::current();
    const Route route = begin_copy(machine, call, dst, src, 1);
    const bool to_l0 = dst.memory == Memory::kL0a || dst.memory == Memory::kL0b;
    if (!to_l0 && (src.memory != Memory::kGlobal || dst.memory != Memory::kL1)) {
        machine.fail("unsupported", text("fractals cannot be loaded from ", src.memory, " to ", dst.memory));
    }
    if (grid.transpose && src.memory != Memory::kL1) machine.fail("unsupported", "only loads from L1 can transpose");
    const int64_t element = size_of(src.type);
    if (element > 4) machine.fail("unsupported", text("fractals cannot hold ", src.type));
    const int64_t fractals = grid.transpose && element != 2 ? 2 : 1;
    const int64_t width = kBlockBytes / element;
    const int64_t side = std::max<int64_t>(16, width);
    // A square of 8-bit data is two fractals high, and one of 32-bit data two wide.
    const auto find = [&](const Bytes* square, int64_t row, int64_t column) {
        return square[row / 16 + column / width] + (row % 16 * kBlockBytes + column % width * element);
    };
    uint8_t spare[2][kFractalBytes];
    const Bytes nothing{spare[0], spare[1]};
    if (grid.ends_in_half_square) nothing.poison(kFractalBytes);
    for (int64_t row = 0; row < grid.rows; ++row) {
        for (int64_t column = 0; column < grid.columns; ++column) {
            const int64_t src_offset = row * grid.src_row_step + column * grid.src_column_step;
            const int64_t dst_offset = row * grid.dst_row_step + column * grid.dst_column_step;
            Bytes from[2] = {};
            Bytes to[2] = {};
            for (int64_t i = 0; i < fractals; ++i) {
                const bool absent = i == 1 && grid.ends_in_half_square && column + 1 == grid.columns;
                from[i] =
                    absent ? nothing : machine.read(route.src, src_offset + i * grid.src_pair_step, kFractalBytes);
                to[i] = machine.write(route.dst, dst_offset + i * grid.dst_pair_step, kFractalBytes);
            }
            if (!grid.transpose) {
                to[0].assign(from[0], kFractalBytes);
                continue;
            }
            for (int64_t i = 0; i < side; ++i) {
                for (int64_t j = 0; j < side; ++j) find(to, j, i).assign(find(from, i, j), element);
            }
        }
    }
    charge_copy(machine, route, dst, src,
                {grid.rows * grid.columns * fractals, kFractalBytes, 0, grid.src_column_step});
}

}  // namespace ascendsim
