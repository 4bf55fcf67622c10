// Arithmetic, casts and masks in the 950's vector registers.
#include "arithmetic.h"
#include "vector_function.h"

namespace ascendsim {
namespace {

bool is_integer(DType type) {
    return visit_type(type, [](auto zero) { return std::is_integral_v<decltype(zero)>; });
}

bool is_bitwise(VectorOp op) {
    return op == VectorOp::kAnd || op == VectorOp::kOr || op == VectorOp::kXor || op == VectorOp::kNot;
}

bool is_transcendental(VectorOp op) {
    return op == VectorOp::kExp || op == VectorOp::kExpSub || op == VectorOp::kLn || op == VectorOp::kLog2 ||
           op == VectorOp::kLog10 || op == VectorOp::kSqrt || op == VectorOp::kDiv;
}

double cycles_of(const Chip& chip, const RegisterOp& op) {
    if (is_transcendental(op.op)) return static_cast<double>(kRepeatBytes / size_of(op.type)) / chip.exp_elements;
    const bool carries = op.op <= VectorOp::kMul || op.op == VectorOp::kMulAdd || op.op == VectorOp::kAbs ||
                         op.op == VectorOp::kNeg || op.op == VectorOp::kIndex;
    return carries && is_integer(op.type) ? 2 : 1;
}

LaneFunction find_function(const Machine& machine, const RegisterOp& op) {
    constexpr DType kUnsigned[] = {DType::kUint8, DType::kUint16, DType::kUint32, DType::kUint64};
    const DType type = is_bitwise(op.op) ? kUnsigned[__builtin_ctzll(size_of(op.type))] : op.type;
    const bool needs_floats = (is_transcendental(op.op) && op.op != VectorOp::kDiv) || op.op == VectorOp::kLeakyRelu ||
                              op.op == VectorOp::kAbsSub || op.op == VectorOp::kScaleDst;
    const bool needs_integers = op.op == VectorOp::kShiftLeft || op.op == VectorOp::kShiftRight;
    const bool fits =
        is_integer(type) ? !needs_floats : !needs_integers && !(type == DType::kBf16 && is_transcendental(op.op));
    const LaneFunction function = lane_function_for(op.op, type, machine.chip.traits);
    if (!fits || function == nullptr)
        machine.fail("unsupported", text(machine.chip.name, " has no form of this for ", type));
    return function;
}

}  // namespace

void make_mask(const Call& call, VectorRegister& mask, int64_t element, int64_t count, int period) {
    step(call, {});
    Lanes256 result;
    for (int64_t lane = 0; lane < std::min(count, kRepeatBytes / element); lane += period)
        result.data[lane * element] = 1;
    result.write_to(mask);
}

void mask_from_bits(const Call& call, VectorRegister& mask, const VectorRegister& bits, int64_t first, int64_t spread) {
    step(call, {0, 0, 4});
    for (int64_t i = 0; i < kRepeatBytes; ++i) {
        const int64_t bit = first + i / spread;
        mask.data[i] = bits.data[bit / 8] >> (bit % 8) & 1U;
        mask.state[i] = bits.state[bit / 8];
    }
}

void mask_to_bits(const Call& call, VectorRegister& bits, const VectorRegister& mask, int64_t every) {
    step(call, {});
    Lanes256 result;
    for (int64_t bit = 0; bit < kRepeatBytes / every; ++bit) {
        result.data[bit / 8] |= mask.data[bit * every] << (bit % 8);
        result.state[bit / 8] &= mask.state[bit * every];
    }
    result.write_to(bits);
}

void register_op(const Call& call, const RegisterOp& op) {
    const Machine& machine = step(call, {0, 0, cycles_of(Machine::current().chip, op) * kDualIssue});
    const int64_t element = size_of(op.type);
    const int64_t count = kRepeatBytes / element;
    const bool selects = op.op == VectorOp::kSelect;
    const bool compares = op.op == VectorOp::kCompare;
    Lanes256 scalar;
    for (int64_t at = 0; at < kRepeatBytes && op.src1 == nullptr; at += element)
        std::memcpy(scalar.data + at, &op.scalar, element);
    const Bytes right = op.src1 == nullptr ? scalar.bytes() : bytes_in(*op.src1);
    const Bytes left = op.src0 == nullptr ? right : bytes_in(*op.src0);
    uint8_t choice[kRepeatBytes];
    for (int64_t lane = 0; lane < count && selects; ++lane) choice[lane] = op.mask->data[lane * element];

    Lanes256 computed;
    if (reads_destination(op.op)) computed.bytes().assign(bytes_in(*op.dst), kRepeatBytes);
    VectorInstruction instruction{op.op, {}, {}};
    instruction.mode = op.mode;
    find_function(machine, op)(instruction, {computed.data, left.data, right.data, choice, count, 0});

    Lanes256 result;
    for (int64_t lane = 0; lane < count; ++lane) {
        const int64_t at = lane * element;
        const Bytes to = result.bytes() + at;
        const bool on = is_on(op.mask, at);
        if (selects) {
            to.assign((on ? left : right) + at, element);
        } else if (on) {
            compares ? void(*to.data = computed.data[lane]) : to.assign(computed.bytes() + at, element);
            // Bytes that only move keep their own state, since a lane may hold a narrower value.
            const bool is_bytewise = op.op == VectorOp::kCopy || is_bitwise(op.op);
            for (int64_t i = 0; i < element && is_bytewise; ++i) to.state[i] = left.state[at + i] & right.state[at + i];
            if (!is_bytewise && (!(left + at).defined(element) || !(right + at).defined(element)))
                to.mark(element, false);
        } else if (op.merges) {
            to.assign(bytes_in(*op.dst) + at, element);
        }
        if (!is_known(op.mask, at)) to.mark(element, false);
    }
    result.write_to(*op.dst);
}

void register_cast(const Call& call, VectorRegister& dst, const VectorRegister& src, const VectorRegister& mask,
                   const RegisterCast& cast) {
    const int64_t to_bytes = size_of(cast.to);
    const int64_t from_bytes = size_of(cast.from);
    const bool is_quick = !is_integer(cast.to) && !is_integer(cast.from) && to_bytes + from_bytes == 6;
    Machine& machine = step(call, {0, 0, (is_quick ? 1 : 2) * kDualIssue});
    if (std::max(cast.to, cast.from) > DType::kBit) not_implemented(call, "a register Cast of int4, fp4 or hifloat8");
    const int64_t wide = std::max(to_bytes, from_bytes);
    const int64_t places = wide / std::min(to_bytes, from_bytes);
    if (places > 1) require_range(call, "the trait's layoutMode", cast.position, 0, places - 1);

    VectorInstruction instruction{VectorOp::kCast, {}, {}};
    instruction.dst.at.type = cast.to;
    instruction.src0.at.type = cast.from;
    // A conversion that is exact has no use for the trait's rounding.
    instruction.mode = static_cast<uint8_t>(cast.rounding);
    if (find_cast(instruction, machine.chip.traits) == nullptr && (to_bytes > from_bytes || is_integer(cast.from)))
        instruction.mode = 0;
    const LaneFunction function = find_cast(instruction, machine.chip.traits);
    if (function == nullptr) {
        machine.fail("unsupported",
                     text(machine.chip.name, " has no cast from ", cast.from, " to ", cast.to, " with this roundMode"));
    }
    Core& core = *machine.core;
    const bool is_global = core.control_bit(kOverridesSatModeBit);
    if (is_global ? core.control_bit(kWrapsIntegersBit) : !cast.saturates) instruction.mode |= kWrapsIntegers;
    if (is_global ? !core.control_bit(kKeepsInfinityBit) : cast.saturates) instruction.mode |= kSaturatesFloats;

    const int64_t count = kRepeatBytes / wide;
    const int64_t from_place = from_bytes < wide ? cast.position * from_bytes : 0;
    const int64_t to_place = to_bytes < wide ? cast.position * to_bytes : 0;
    Lanes256 dense;
    Lanes256 converted;
    Lanes256 result;
    for (int64_t lane = 0; lane < count; ++lane) {
        (dense.bytes() + lane * from_bytes).assign(bytes_in(src) + lane * wide + from_place, from_bytes);
    }
    function(instruction, {converted.data, dense.data, nullptr, nullptr, count, 0});
    if (cast.merges) result.bytes().assign(bytes_in(dst), kRepeatBytes);
    for (int64_t lane = 0; lane < count; ++lane) {
        const int64_t source = lane * wide + from_place;
        const Bytes to = result.bytes() + lane * wide + to_place;
        if (is_on(&mask, source)) {
            to.assign(converted.bytes() + lane * to_bytes, to_bytes);
            to.mark(to_bytes, (dense.bytes() + lane * from_bytes).defined(from_bytes));
        }
        if (!is_known(&mask, source)) to.mark(to_bytes, false);
    }
    result.write_to(dst);
}

}  // namespace ascendsim
