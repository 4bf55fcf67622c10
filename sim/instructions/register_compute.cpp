// Arithmetic and masks in the 950's vector registers.
#include <cmath>

#include "arithmetic.h"
#include "vector_function.h"

namespace ascendsim {
namespace {

bool is_bitwise(VectorOp op) {
    return op == VectorOp::kAnd || op == VectorOp::kOr || op == VectorOp::kXor || op == VectorOp::kNot;
}

bool is_transcendental(VectorOp op) {
    return op == VectorOp::kExp || op == VectorOp::kExpSub || op == VectorOp::kLn || op == VectorOp::kLog2 ||
           op == VectorOp::kLog10 || op == VectorOp::kSqrt || op == VectorOp::kDiv;
}

double cycles_of(const Chip& chip, const RegisterOp& op) {
    if (is_transcendental(op.op)) return kRepeatBytes / (static_cast<double>(size_of(op.type)) * chip.exp_elements);
    const bool carries = op.op <= VectorOp::kMul || op.op == VectorOp::kMulAdd || op.op == VectorOp::kAbs ||
                         op.op == VectorOp::kNeg || op.op == VectorOp::kIndex;
    return carries && is_integer(op.type) ? 2 : 1;
}

template <typename... Types>
constexpr unsigned set_of(Types... types) {
    return ((1U << static_cast<int>(types)) | ...);
}

constexpr unsigned kFloats = set_of(DType::kHalf, DType::kFloat);
constexpr unsigned kBf16 = set_of(DType::kBf16);
constexpr unsigned kLongs = set_of(DType::kInt64, DType::kUint64);
constexpr unsigned kWideIntegers = kLongs | set_of(DType::kInt16, DType::kUint16, DType::kInt32, DType::kUint32);
constexpr unsigned kIntegers = kWideIntegers | set_of(DType::kInt8, DType::kUint8);

unsigned supported_types(VectorOp op, bool with_scalar) {
    switch (op) {
        case VectorOp::kCopy:
        case VectorOp::kDuplicate:
        case VectorOp::kSelect:
            return ~0U;
        case VectorOp::kAdd:
        case VectorOp::kSub:
        case VectorOp::kMax:
        case VectorOp::kMin:
        case VectorOp::kCompare:
            return kIntegers | kFloats | kBf16;
        case VectorOp::kMul:
            return kWideIntegers | kFloats | (with_scalar ? 0 : kBf16);
        case VectorOp::kMulAdd:
            return kFloats | (with_scalar ? kLongs : kWideIntegers | kBf16);
        case VectorOp::kDiv:
            return kWideIntegers | kFloats;
        case VectorOp::kAnd:
        case VectorOp::kOr:
        case VectorOp::kXor:
        case VectorOp::kShiftLeft:
        case VectorOp::kShiftRight:
            return kIntegers;
        case VectorOp::kNot:
            return kIntegers | kFloats;
        case VectorOp::kAbs:
        case VectorOp::kNeg:
        case VectorOp::kIndex:
            return kFloats | set_of(DType::kInt8, DType::kInt16, DType::kInt32, DType::kInt64);
        case VectorOp::kRelu:
            return kFloats | set_of(DType::kInt32, DType::kInt64);
        case VectorOp::kScaleDst:
            return kFloats | kBf16;
        default:
            return kFloats;
    }
}

bool can_merge(const RegisterOp& op) {
    if (op.op == VectorOp::kCopy || op.op == VectorOp::kDuplicate) return true;
    return op.src1 != nullptr && (op.op == VectorOp::kAdd || op.op == VectorOp::kMax || op.op == VectorOp::kMin);
}

// MulAddDst and MulDstAdd round once.
void fuse_floats(const VectorInstruction& instruction, const LaneArrays& lanes) {
    auto* dst = static_cast<float*>(lanes.dst);
    const auto* src0 = static_cast<const float*>(lanes.src0);
    const auto* src1 = static_cast<const float*>(lanes.src1);
    for (int64_t i = 0; i < lanes.count; ++i) {
        dst[i] = instruction.op == VectorOp::kMulAdd ? std::fma(src0[i], src1[i], dst[i])
                                                     : std::fma(dst[i], src0[i], src1[i]);
    }
}

LaneFunction find_function(const Machine& machine, const Call& call, const RegisterOp& op) {
    if (op.op == VectorOp::kAbsSub && op.type == DType::kInt64) not_implemented(call, "AbsSub of int64");
    if ((supported_types(op.op, op.src1 == nullptr) & set_of(op.type)) == 0)
        machine.fail("unsupported", text(machine.chip.name, " has no form of this for ", op.type));
    if (op.merges && !can_merge(op)) machine.fail("unsupported", "this call has no MERGING mode");
    if (reads_destination(op.op) && op.type == DType::kFloat && op.src1 != nullptr) return fuse_floats;
    const bool goes_by_bits =
        is_bitwise(op.op) || op.op == VectorOp::kCopy || op.op == VectorOp::kDuplicate || op.op == VectorOp::kSelect;
    constexpr DType kUnsigned[] = {DType::kUint8, DType::kUint16, DType::kUint32, DType::kUint64};
    return lane_function_for(op.op, goes_by_bits ? kUnsigned[__builtin_ctzll(size_of(op.type))] : op.type,
                             machine.chip.traits);
}

// The lower half of a lane's result, and above it the carry or the upper half.
uint64_t wide_result(const WideOp& op, int64_t lane) {
    const uint64_t a = bytes_in(*op.src0).get<uint32_t>(lane);
    const uint64_t b = bytes_in(*op.src1).get<uint32_t>(lane);
    if (op.op == VectorOp::kMul)
        return op.type == DType::kUint32 ? a * b : int64_t{static_cast<int32_t>(a)} * static_cast<int32_t>(b);
    const bool subtracts = op.op == VectorOp::kSub;
    const bool carries = op.carry == nullptr ? subtracts : is_on(op.carry, 4 * lane);
    return a + (subtracts ? b ^ UINT32_MAX : b) + (carries ? 1 : 0);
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
    step(call, {0, 0, 4}, {&bits});
    spread_bits(mask, bytes_in(bits), [&](int64_t lane) { return first + lane / spread; });
}

void mask_to_bits(const Call& call, VectorRegister& bits, const VectorRegister& mask, int64_t every) {
    step(call, {}, {&mask});
    Lanes256 result;
    for (int64_t bit = 0; bit < kRepeatBytes / every; ++bit) {
        result.data[bit / 8] |= mask.data[bit * every] << (bit % 8);
        result.state[bit / 8] &= mask.state[bit * every];
    }
    result.write_to(bits);
}

void register_op(const Call& call, const RegisterOp& op) {
    const Machine& machine =
        step(call, {0, 0, cycles_of(Machine::current().chip, op) * kDualIssue},
             {op.src0, op.src1, op.mask, op.merges || reads_destination(op.op) ? op.dst : nullptr});
    const int64_t element = size_of(op.type);
    const int64_t count = kRepeatBytes / element;
    const bool selects = op.op == VectorOp::kSelect;
    const bool compares = op.op == VectorOp::kCompare;
    const bool counts_down = op.op == VectorOp::kIndex && op.mode != 0;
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
    find_function(machine, call, op)(instruction, {computed.data, left.data, right.data, choice, count, 0});

    Lanes256 result;
    for (int64_t lane = 0; lane < count; ++lane) {
        const int64_t at = lane * element;
        const Bytes to = result.bytes() + (counts_down ? kRepeatBytes - element - at : at);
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

void register_wide_op(const Call& call, const WideOp& op) {
    const Machine& machine = step(call, {0, 0, 2 * kDualIssue}, {op.src0, op.src1, op.carry, op.mask});
    if (op.type != DType::kInt32 && op.type != DType::kUint32)
        machine.fail("unsupported", text(machine.chip.name, " has no form of this for ", op.type));
    constexpr int64_t kElement = sizeof(uint32_t);
    Lanes256 halves[2];
    for (int64_t at = 0; at < kRepeatBytes; at += kElement) {
        const bool on = is_on(op.mask, at);
        const uint64_t result = on ? wide_result(op, at / kElement) : 0;
        const bool has_inputs = (bytes_in(*op.src0) + at).defined(kElement) &&
                                (bytes_in(*op.src1) + at).defined(kElement) && is_known(op.carry, at);
        for (int half = 0; half < 2; ++half) {
            const auto part = static_cast<uint32_t>(result >> (32 * half));
            std::memcpy(halves[half].data + at, &part, kElement);
            (halves[half].bytes() + at).mark(kElement, is_known(op.mask, at) && (!on || has_inputs));
        }
    }
    halves[0].write_to(*op.low);
    halves[1].write_to(*op.high);
}

}  // namespace ascendsim
