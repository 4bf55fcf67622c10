// Lane-by-lane vector instructions: masks, repeats, strides, overlap rules and bank conflicts.
#include <bitset>

#include "arithmetic.h"
#include "vector_unit.h"

namespace ascendsim {
namespace {

constexpr int64_t kBankBytes = 64 << 10;
constexpr int64_t kReservedUbBytes = 8 << 10;

// One repeat of one operand, dense.
struct Staging {
    alignas(64) uint8_t data[kRepeatBytes] = {};
    alignas(64) uint8_t state[kRepeatBytes] = {};
    Bytes bytes() { return {data, state}; }
};

// In a mask, each bit of a byte's state tells whether that bit is defined.
void load(Machine& machine, const VectorOperand& operand, int64_t repeat, const Run& run, Staging& into) {
    if (operand.is_bits) {
        const int64_t first = run.begin / 8;
        const Bytes bits = machine.read(operand.place, operand.offset(repeat, first), ceil_div(run.end, 8) - first);
        for (int64_t lane = run.begin; lane < run.end; ++lane) {
            into.data[lane] = bits.data[lane / 8 - first] >> (lane % 8) & 1U;
            into.state[lane] = (bits.state[lane / 8 - first] >> (lane % 8) & 1U) != 0 ? kDefined : kUndefined;
        }
        return;
    }
    if (operand.is_nibbles) {
        for (int64_t lane = run.begin; lane < run.end; ++lane) {
            (into.bytes() + lane).assign(machine.read(operand.place, operand.offset(repeat, lane / 2), 1), 1);
            into.data[lane] = into.data[lane] >> (lane % 2 * 4) & 0xFU;
        }
        return;
    }
    operand.for_each_piece(repeat, run.begin * operand.element, run.end * operand.element,
                           [&](int64_t offset, int64_t at, int64_t count) {
                               (into.bytes() + at).assign(machine.read(operand.place, offset, count), count);
                           });
}

void store(Machine& machine, const VectorOperand& operand, int64_t repeat, const Run& run, Staging& from) {
    if (operand.is_bits) {
        const int64_t first = run.begin / 8;
        const int64_t count = ceil_div(run.end, 8) - first;
        const Bytes bits = machine.write(operand.place, operand.offset(repeat, first), count);
        std::memset(bits.data, 0, count);
        std::memset(bits.state, 0, count);
        for (int64_t lane = run.begin; lane < run.end; ++lane) {
            bits.data[lane / 8 - first] |= from.data[lane] << (lane % 8);
            bits.state[lane / 8 - first] |= (from.state[lane] == kDefined ? 1U : 0U) << (lane % 8);
        }
        return;
    }
    if (operand.is_nibbles) {
        if (run.begin % 2 != 0 || run.end % 2 != 0) machine.fail("parameter", "int4 lanes must come in pairs");
        for (int64_t lane = run.begin; lane < run.end; lane += 2) {
            const Bytes pair = machine.write(operand.place, operand.offset(repeat, lane / 2), 1);
            *pair.data = from.data[lane] | from.data[lane + 1] << 4;
            pair.mark(1, (from.bytes() + lane).defined(2));
        }
        return;
    }
    operand.for_each_piece(repeat, run.begin * operand.element, run.end * operand.element,
                           [&](int64_t offset, int64_t at, int64_t count) {
                               machine.write(operand.place, offset, count).assign(from.bytes() + at, count);
                           });
}

// A repeat's source and destination coincide or are apart, and no repeat reads what an earlier one wrote.
void check_overlap(Machine& machine, VectorOp op, const VectorOperand& dst, const VectorOperand& src,
                   bool is_second_source, const Coverage& coverage) {
    if (!src.present || src.is_bits || src.is_nibbles || dst.is_bits || dst.is_nibbles) return;
    const int64_t last = coverage.repeats - 1;
    const auto end_of = [&](const VectorOperand& operand) {
        return operand.place.offset + operand.offset(last, coverage.runs.back().end * operand.element - 1) + 1;
    };
    if (end_of(dst) <= src.place.offset || end_of(src) <= dst.place.offset) return;
    const bool can_accumulate = is_second_source && op <= VectorOp::kAddRelu && op != VectorOp::kDiv &&
                                (src.repeat_step == 0 || dst.repeat_step == 0);
    std::bitset<8192> written;
    for (int64_t repeat = 0; repeat <= last; ++repeat) {
        const auto blocks = [&](const VectorOperand& operand) {
            return ceil_div(coverage.of(repeat).back().end * operand.element, kBlockBytes);
        };
        const auto index = [&](const VectorOperand& operand, int64_t block) {
            return static_cast<size_t>(operand.block_address(repeat, block) / kBlockBytes) % written.size();
        };
        const bool coincide =
            dst.block_address(repeat, 0) == src.block_address(repeat, 0) && dst.block_step == src.block_step;
        const auto check_reads = [&](const char* problem) {
            for (int64_t block = 0; block < blocks(src); ++block) {
                if (written[index(src, block)]) machine.report("parameter", text("repeat ", repeat, problem));
            }
        };
        if (!can_accumulate) check_reads(" reads what an earlier repeat wrote");
        for (int64_t block = 0; block < blocks(dst); ++block) written[index(dst, block)] = true;
        // A narrowing cast in place works: each repeat's reads are ahead of the writes.
        if (!coincide && dst.element >= src.element) check_reads(" has a source and a destination that partly overlap");
    }
}

// Each bank group serves one read a cycle, and a bank cannot be written while the next repeat reads it.
double bank_cycles(const Chip& chip, const VectorOperand& dst, const std::array<const VectorOperand*, 2>& reads,
                   int64_t repeats) {
    const auto groups = static_cast<int64_t>(chip.ub_bank_groups);
    const auto group_of = [&](int64_t address) { return address / kBlockBytes % groups; };
    const int64_t sampled = std::min<int64_t>(repeats, 16);
    int64_t total = 0;
    for (int64_t repeat = 0; repeat < sampled; ++repeat) {
        std::array<uint8_t, 64> load{};
        std::array<uint8_t, 64> writes{};
        std::array<int64_t, 64> written_bank{};
        for (int64_t block = 0; block < dst.blocks() && dst.present && !dst.is_bits; ++block) {
            const int64_t address = dst.block_address(std::max<int64_t>(repeat - 1, 0), block);
            ++writes[group_of(address)];
            if (repeat > 0 && chip.traits.read_waits_for_written_bank)
                written_bank[group_of(address)] = 1 + address / kBankBytes;
        }
        int64_t cycles = std::max<int64_t>(1, *std::max_element(writes.begin(), writes.end()));
        for (const VectorOperand* source : reads) {
            if (!source->present) continue;
            for (int64_t block = 0; block < (source->block_step == 0 ? 1 : source->blocks()); ++block) {
                const int64_t address = source->block_address(repeat, block);
                const int64_t conflict = written_bank[group_of(address)] == 1 + address / kBankBytes ? 2 : 1;
                cycles = std::max({cycles, conflict, static_cast<int64_t>(++load[group_of(address)])});
            }
        }
        total += cycles;
    }
    return static_cast<double>(total) / static_cast<double>(sampled);
}

double rate_cycles(const Chip& chip, const VectorInstruction& instruction, int64_t width) {
    const VectorOp op = instruction.op;
    if (op == VectorOp::kExp || op == VectorOp::kLn || op == VectorOp::kSqrt || op == VectorOp::kDiv ||
        op == VectorOp::kExpSub) {
        return static_cast<double>(width) / chip.exp_elements;
    }
    return op == VectorOp::kMulAdd && instruction.src1.at.memory != Memory::kNone ? chip.mul_add_cycles : 1;
}

// On the 910B, a Select with a mask tensor keeps its operands in the last 8 KiB of UB.
void clobber_reserved_ub(const Place& ub) {
    const int64_t size = ub.storage->region.bytes;
    ub.storage->at(size - kReservedUbBytes, kRepeatBytes).poison(kRepeatBytes);
}

[[noreturn]] void refuse_types(const Machine& machine, const VectorInstruction& instruction) {
    constexpr const char* kModes[] = {"NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD"};
    const DType from = instruction.src0.at.type;
    const DType to = instruction.dst.at.type;
    for (const DType type : {from, to}) {
        if (type > DType::kInt4 && type <= DType::kOpaque)
            machine.fail("not implemented", "vector instructions on hifloat8 and fp4");
    }
    if (instruction.op == VectorOp::kCast) {
        machine.fail("unsupported", text(machine.chip.name, " has no basic cast from ", from, " to ", to, " with CAST_",
                                         kModes[instruction.mode & kRoundingBits]));
    }
    machine.fail("unsupported",
                 text(machine.chip.name, " has no basic form of this for ", from == DType::kNone ? to : from));
}

constexpr Register kCompareHalves[] = {Register::kCompareLow, Register::kCompareHigh};

// Adds what the call leaves to the core's registers.
VectorInstruction with_state(Core& core, const Call& call, VectorInstruction instruction) {
    if (instruction.op == VectorOp::kCast) {
        if (core.control_bit(kWrapsIntegersBit)) instruction.mode |= kWrapsIntegers;
        if (!core.control_bit(kKeepsInfinityBit)) instruction.mode |= kSaturatesFloats;
        if (instruction.src0.at.type == DType::kInt32 && instruction.dst.at.type == DType::kHalf)
            instruction.op = VectorOp::kDequantise;
    }
    if (instruction.op >= VectorOp::kAddDeqRelu) instruction.scalar = read_register(call, Register::kDeqScale);
    return instruction;
}

}  // namespace

void move_compare_register(const Call& call, const Address& tensor, bool into_register) {
    Machine& machine = Machine::current();
    Instruction& record = machine.issue(call, Pipe::kVector);
    const Place place = machine.locate_in(Memory::kUb, tensor, kBlockBytes);
    const Bytes bytes = into_register ? machine.read(place, 0, 16) : machine.write(place, 0, 16);
    for (int64_t half = 0; half < 2; ++half) {
        if (into_register) set_register(call, kCompareHalves[half], bytes.get<uint64_t>(half));
        uint64_t bits = read_register(call, kCompareHalves[half]);
        if (!into_register) (bytes + half * 8).assign({reinterpret_cast<uint8_t*>(&bits), nullptr}, 8);
    }
    charge_vector(machine, record, 1, 16);
}

void vector_op(const Call& call, const VectorInstruction& given) {
    Machine& machine = Machine::current();
    if (machine.core->identity.is_cube && machine.chip.traits.cube_skips_vector_calls) return;
    Instruction& record = machine.issue(call, Pipe::kVector);
    const VectorInstruction instruction = with_state(*machine.core, call, given);
    const bool sets_register = instruction.uses_compare_register && instruction.op == VectorOp::kCompare;
    const LaneFunction function = find_lane_function(instruction, machine.chip.traits);
    if (function == nullptr) refuse_types(machine, instruction);
    const bool has_src0 = instruction.src0.at.memory != Memory::kNone;
    if (!has_src0 && instruction.op != VectorOp::kDuplicate && instruction.op != VectorOp::kIndex) {
        machine.locate(instruction.src0.at, 1);
    }
    const int64_t source_bytes = size_of((has_src0 ? instruction.src0 : instruction.dst).at.type);
    const int64_t width = kRepeatBytes / std::max(source_bytes, size_of(instruction.dst.at.type));

    if (!sets_register) machine.locate(instruction.dst.at, 1);
    const VectorOperand dst(machine, instruction.dst, width);
    const VectorOperand src0(machine, instruction.src0, width);
    const VectorOperand src1(machine, instruction.src1, width);
    const VectorOperand selector(machine, instruction.selector, width);
    const Coverage coverage = cover(machine, instruction.lanes, width);
    if (instruction.op == VectorOp::kIndex) forget_mask(machine);
    if (coverage.repeats == 0) return;
    if (dst.present && dst.block_step == 0) machine.fail("parameter", "the destination's block stride is 0");
    // The rule against partial overlap is the repeat form's, and the vendor widens in place with a short count.
    const bool short_cast =
        instruction.op == VectorOp::kCast && instruction.lanes.kind == Lanes::Kind::kCount && coverage.repeats == 1;
    if (!short_cast) check_overlap(machine, instruction.op, dst, src0, false, coverage);
    check_overlap(machine, instruction.op, dst, src1, true, coverage);
    if (instruction.op == VectorOp::kSelect && selector.repeat_step != 0 &&
        machine.chip.traits.select_uses_reserved_ub) {
        clobber_reserved_ub(dst.place);
    }

    Staging out;
    Staging in0;
    Staging in1;
    Staging choice;
    for (int64_t at = 0; at < kRepeatBytes; at += source_bytes)
        std::memcpy(in1.data + at, &instruction.scalar, source_bytes);
    for (Staging* staging : {&in0, &in1, &choice}) staging->bytes().mark(kRepeatBytes, true);
    for (int64_t lane = 0; lane < std::min<int64_t>(width, 128) && instruction.uses_compare_register && !sets_register;
         ++lane) {
        choice.data[lane] = read_register(call, kCompareHalves[lane / 64]) >> (lane % 64) & 1U;
    }
    if (instruction.scalar_at.memory != Memory::kNone) {
        const Bytes value =
            machine.read(machine.locate_in(Memory::kUb, instruction.scalar_at, source_bytes), 0, source_bytes);
        for (int64_t at = 0; at < kRepeatBytes; at += source_bytes) (in1.bytes() + at).assign(value, source_bytes);
    }
    const bool reads_dst = reads_destination(instruction.op);
    const int64_t result_bytes = size_of(instruction.dst.at.type);
    const bool selects = instruction.op == VectorOp::kSelect;
    const bool saturates = !machine.core->control_bit(kKeepsInfinityBit) && instruction.op < VectorOp::kDuplicate;
    Staging& left = instruction.scalar_comes_first ? in1 : in0;
    Staging& right = instruction.scalar_comes_first ? in0 : in1;
    for (int64_t repeat = 0; repeat < coverage.repeats; ++repeat) {
        const std::vector<Run>& runs = coverage.of(repeat);
        out.bytes().mark(kRepeatBytes, true);
        for (const Run& run : runs) {
            if (src0.present) load(machine, src0, repeat, run, in0);
            if (src1.present) load(machine, src1, repeat, run, in1);
            if (selector.present) load(machine, selector, repeat, run, choice);
            if (reads_dst) load(machine, dst, repeat, run, out);
        }
        const int64_t count = runs.back().end;
        function(instruction, {out.data, left.data, right.data, choice.data, count, repeat * width});
        if (saturates) saturate(out.data, instruction.dst.at.type, count);
        if (!in0.bytes().defined(kRepeatBytes) || !in1.bytes().defined(kRepeatBytes) || selects) {
            for (int64_t lane = 0; lane < count; ++lane) {
                const bool first = (left.bytes() + lane * source_bytes).defined(source_bytes);
                const bool second = (right.bytes() + lane * source_bytes).defined(source_bytes);
                const bool defined = selects
                                         ? choice.state[lane] == kDefined && (choice.data[lane] != 0 ? first : second)
                                         : first && second;
                if (!defined) (out.bytes() + lane * result_bytes).mark(result_bytes, false);
            }
        }
        if (sets_register) {
            uint64_t bits[2] = {};
            for (int64_t lane = 0; lane < std::min<int64_t>(count, 128); ++lane)
                bits[lane / 64] |= uint64_t{out.data[lane]} << (lane % 64);
            for (int half = 0; half < 2; ++half) set_register(call, kCompareHalves[half], bits[half]);
            continue;
        }
        for (const Run& run : runs) store(machine, dst, repeat, run, out);
    }
    const double conflicts = bank_cycles(machine.chip, dst, {&src0, &src1}, coverage.repeats);
    const double per_repeat = std::max(conflicts, rate_cycles(machine.chip, instruction, width));
    charge_vector(machine, record, per_repeat * static_cast<double>(coverage.repeats), coverage.repeats * dst.bytes);
}

}  // namespace ascendsim
