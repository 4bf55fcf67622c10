// Copies between memories.
#include "atomics.h"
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
    {Memory::kL1, Memory::kL0aScales, Pipe::kMte1, false, true},
    {Memory::kL1, Memory::kL0bScales, Pipe::kMte1, false, true},
    {Memory::kL1, Memory::kSparseIndices, Pipe::kMte1, true, false},
    {Memory::kL1, Memory::kScales, Pipe::kFixpipe, true, true},
    {Memory::kL1, Memory::kUb, Pipe::kMte1, false, true},
    {Memory::kL0c, Memory::kGlobal, Pipe::kFixpipe, true, true},
    {Memory::kL0c, Memory::kL1, Pipe::kFixpipe, true, true},
    {Memory::kL0c, Memory::kUb, Pipe::kFixpipe, false, true},
};

int64_t alignment_of(Memory memory, int64_t global_alignment) {
    if (memory == Memory::kGlobal) return global_alignment;
    if (memory == Memory::kL0a || memory == Memory::kL0b) return kFractalBytes;
    return memory >= Memory::kL0c && memory <= Memory::kScales ? 2 * kBlockBytes : kBlockBytes;
}

void fill(const Bytes& target, int64_t count, uint64_t value, int64_t value_bytes) {
    for (int64_t i = 0; i < count; ++i) target.data[i] = static_cast<uint8_t>(value >> (i % value_bytes * 8));
    target.mark(count, true);
}

// Calls copy(offset in the destination, offset in the source) for each turn of the 950's loops, and counts them.
template <typename Copy>
int64_t for_each_turn(const Machine& machine, const Address& dst, const Address& src, const Copy& copy) {
    const bool inward = src.memory == Memory::kGlobal && dst.memory == Memory::kUb;
    const bool outward = src.memory == Memory::kUb && dst.memory == Memory::kGlobal;
    const CopyLoops loops = inward || outward ? machine.core->copy_loops[outward ? 1 : 0] : CopyLoops{};
    for (int64_t outer = 0; outer < loops.counts[1]; ++outer) {
        for (int64_t inner = 0; inner < loops.counts[0]; ++inner) {
            copy(outer * loops.dst_steps[1] + inner * loops.dst_steps[0],
                 outer * loops.src_steps[1] + inner * loops.src_steps[0]);
        }
    }
    return loops.counts[0] * loops.counts[1];
}

// Fills the bytes around a row, or around all rows of a compact copy.
void pad_row(const Machine& machine, const Bytes& to, int64_t used, int64_t padded, const Padding& padding,
             int64_t element) {
    const RegisterState& value = machine.core->state(Register::kPadValue);
    for (const auto& [begin, end] : {std::pair<int64_t, int64_t>{0, padding.left_bytes}, {used, padded}}) {
        if (padding.left_bytes + padding.right_bytes == 0 &&
            !(padding.has_value && machine.chip.traits.pads_without_margins)) {
            for (int64_t at = begin; at < end; at += element) (to + at).assign(to, element);
        } else if (value.is_set()) {
            fill(to + begin, end - begin, value.value, element);
        } else {
            (to + begin).poison(end - begin);
        }
    }
}

// On its way into the table, a 16-bit bias becomes fp32. `rows` counts the source's bytes.
void widen_bias(Machine& machine, const Route& route, const Address& dst, const Address& src, const Rows& rows) {
    if (dst.memory != Memory::kBias || dst.type != DType::kFloat ||
        (src.type != DType::kHalf && src.type != DType::kBf16)) {
        machine.fail("unsupported", text("this copy cannot turn ", src.type, " into ", dst.type));
    }
    for (int64_t row = 0; row < rows.count; ++row) {
        const Bytes from = machine.read(route.src, row * rows.src_step, rows.bytes);
        const Bytes to = machine.write(route.dst, row * rows.dst_step, 2 * rows.bytes);
        for (int64_t i = 0; i < rows.bytes / 2; ++i) {
            const float value = src.type == DType::kHalf ? static_cast<float>(from.get<Half>(i))
                                                         : static_cast<float>(from.get<Bf16>(i));
            std::memcpy(to.data + i * 4, &value, 4);
            (to + i * 4).mark(4, (from + i * 2).defined(2));
        }
    }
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
    if (owner->identity.is_cube && src.memory != Memory::kGlobal && dst.memory == Memory::kUb &&
        src.memory != Memory::kUb)
        owner = &machine.vector_core(owner->group, 0);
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
    if (dst.type != src.type) {
        widen_bias(machine, route, dst, src, rows);
        return charge_copy(machine, route, dst, src, rows);
    }
    const Writer writer(machine, dst);
    const int64_t turns = for_each_turn(machine, dst, src, [&](int64_t to, int64_t from) {
        for (int64_t row = 0; row < rows.count; ++row) {
            writer.write(route.dst, to + row * rows.dst_step,
                         machine.read(route.src, from + row * rows.src_step, rows.bytes), rows.bytes);
        }
    });
    charge_copy(machine, route, dst, src, {rows.count * turns, rows.bytes, rows.dst_step, rows.src_step});
}

void copy_padded(const Call& call, const Address& dst, const Address& src, const Rows& rows, const Padding& padding) {
    Machine& machine = Machine::current();
    const Route route = begin_copy(machine, call, dst, src, 1);
    const bool inward = dst.memory != Memory::kGlobal;
    const bool into_l1 = dst.memory == Memory::kL1 && machine.chip.traits.has_wide_copy_fields;
    if (((inward ? dst : src).memory != Memory::kUb && !into_l1) || (inward && src.memory != Memory::kGlobal)) {
        not_implemented(call, "DataCopyPad other than between GM and UB, or on the 950 from GM to L1");
    }
    if (padding.has_value) machine.core->state(Register::kPadValue) = {padding.value, call};
    if (rows.bytes == 0 || rows.count == 0) return;
    const Writer writer(machine, dst);
    const int64_t per_unit = padding.is_compact ? rows.count : 1;
    const int64_t used = padding.left_bytes + per_unit * rows.bytes;
    const int64_t padded = round_up(used + padding.right_bytes, kBlockBytes);
    const int64_t turns = for_each_turn(machine, dst, src, [&](int64_t dst_offset, int64_t src_offset) {
        const auto source = [&](int64_t row) {
            return machine.read(route.src, src_offset + row * rows.src_step, rows.bytes);
        };
        for (int64_t row = 0; row < rows.count && !inward; ++row) {
            writer.write(route.dst, dst_offset + row * rows.dst_step, source(row), rows.bytes);
        }
        for (int64_t row = 0; row < rows.count && inward; row += per_unit) {
            const Bytes to = machine.write(route.dst, dst_offset + row * rows.dst_step, padded);
            for (int64_t i = 0; i < per_unit; ++i)
                (to + padding.left_bytes + i * rows.bytes).assign(source(row + i), rows.bytes);
            if (padded != per_unit * rows.bytes) pad_row(machine, to, used, padded, padding, size_of(dst.type));
        }
    });
    charge_copy(machine, route, dst, src, {rows.count * turns, rows.bytes, rows.dst_step, rows.src_step});
}

void copy_axes(const Call& call, const Address& dst, const Address& src, const Axis* axes, int rank,
               const uint64_t* padding) {
    Machine& machine = Machine::current();
    const int64_t element = size_of(dst.type);
    const Route route = begin_copy(machine, call, dst, src, element);
    int64_t total = 1;
    for (int axis = 0; axis < rank; ++axis) total *= axes[axis].before + axes[axis].size + axes[axis].after;
    for (int64_t index = 0; index < total; ++index) {
        int64_t to = 0;
        int64_t from = 0;
        bool is_padding = false;
        for (int64_t axis = 0, rest = index; axis < rank; ++axis) {
            const Axis& each = axes[axis];
            const int64_t at = rest % (each.before + each.size + each.after);
            const int64_t nearest = std::max<int64_t>(0, std::min(at - each.before, each.size - 1));
            rest /= each.before + each.size + each.after;
            to += at * each.dst_step;
            from += nearest * each.src_step;
            is_padding |= nearest != at - each.before;
        }
        const Bytes target = machine.write(route.dst, to * element, element);
        if (is_padding && padding != nullptr) {
            fill(target, element, *padding, element);
        } else {
            target.assign(machine.read(route.src, from * element, element), element);
        }
    }
    const int64_t run = axes[0].src_step == 1 ? std::max<int64_t>(axes[0].size, 1) : 1;
    const int64_t step = axes[run == 1 || rank == 1 ? 0 : 1].src_step * element;
    charge_copy(machine, route, dst, src, {total / run, run * element, 0, step});
}

void fill_rows(const Call& call, const Address& dst, const Rows& rows, uint64_t value) {
    Machine& machine = Machine::current();
    const bool in_l0 = dst.memory == Memory::kL0a || dst.memory == Memory::kL0b;
    Instruction& instruction = machine.issue(call, in_l0 ? Pipe::kMte1 : Pipe::kMte2);
    if (dst.memory != Memory::kL1 && !(in_l0 && machine.chip.traits.fills_l0)) {
        machine.fail("unsupported", text(machine.chip.name, " cannot fill ", dst.memory));
    }
    const Place place = machine.locate(dst, alignment_of(dst.memory, 1));
    for (int64_t row = 0; row < rows.count && rows.bytes > 0; ++row) {
        fill(machine.write(place, row * rows.dst_step, rows.bytes), rows.bytes, value, size_of(dst.type));
    }
    charge_copy(machine, {instruction, place, place}, dst, dst, rows);
}

void copy_nd_to_nz(const Call& call, const Address& dst, const Address& src, const Rows& rows, const NzTarget& target) {
    Machine& machine = Machine::current();
    const Route route = begin_copy(machine, call, dst, src, 1);
    if (src.memory != Memory::kGlobal) not_implemented(call, "ND to Nz other than from GM");
    if (rows.bytes == 0) return;
    const int64_t element = size_of(src.type);
    for (int64_t row = 0; row < rows.count; ++row) {
        const Bytes from = target.transposes ? Bytes{} : machine.read(route.src, row * rows.src_step, rows.bytes);
        for (int64_t at = 0; at < rows.bytes; at += kBlockBytes) {
            const int64_t offset = row * target.row_step + at / kBlockBytes * target.column_step;
            const Bytes to = machine.write(route.dst, offset, kBlockBytes);
            const int64_t count = std::min(kBlockBytes, rows.bytes - at);
            if (!target.transposes) to.assign(from + at, count);
            for (int64_t i = 0; i < count && target.transposes; i += element) {
                (to + i).assign(machine.read(route.src, (at + i) / element * rows.src_step + row * element, element),
                                element);
            }
            if (count < kBlockBytes) fill(to + count, kBlockBytes - count, 0, 1);
        }
    }
    charge_copy(machine, route, dst, src,
                target.transposes ? Rows{rows.bytes / element, rows.count * element, 0, rows.src_step} : rows);
}

}  // namespace ascendsim
