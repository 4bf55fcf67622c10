#include "arithmetic.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ascendsim {
namespace {

constexpr unsigned bit(DType type) { return 1U << static_cast<int>(type); }

constexpr unsigned kFloats = bit(DType::kHalf) | bit(DType::kFloat);
constexpr unsigned kBf16 = bit(DType::kBf16);
constexpr unsigned kSigned = bit(DType::kInt16) | bit(DType::kInt32);
constexpr unsigned kUnsigned = bit(DType::kUint16) | bit(DType::kUint32);
constexpr unsigned kShorts = bit(DType::kInt16) | bit(DType::kUint16);
constexpr unsigned kBytes = bit(DType::kInt8) | bit(DType::kUint8);
constexpr unsigned kLongs = bit(DType::kInt64) | bit(DType::kUint64);
constexpr unsigned kFp8 = bit(DType::kE4m3) | bit(DType::kE5m2) | bit(DType::kE8m0);
constexpr unsigned kWide = kFloats | kBf16 | kSigned | kUnsigned;

unsigned supported_types(const VectorInstruction& instruction, bool has_more_types) {
    const bool with_scalar = instruction.src1.at.memory == Memory::kNone;
    const unsigned more = kBf16 | kLongs | (with_scalar ? 0 : kUnsigned);
    switch (instruction.op) {
        case VectorOp::kAdd:
        case VectorOp::kSub:
        case VectorOp::kMax:
        case VectorOp::kMin:
            return kFloats | kSigned | (has_more_types ? more | kBytes : 0);
        case VectorOp::kMul:
            return kFloats | kSigned | (has_more_types ? more : 0);
        case VectorOp::kAnd:
        case VectorOp::kOr:
        case VectorOp::kNot:
            return has_more_types ? kSigned | kUnsigned | kBytes | kLongs : kShorts;
        case VectorOp::kShiftLeft:
        case VectorOp::kShiftRight:
            return kSigned | kUnsigned | (has_more_types ? kBytes | kLongs : 0);
        case VectorOp::kAbs:
        case VectorOp::kNeg:
            return kFloats | (has_more_types ? kSigned | bit(DType::kInt8) | bit(DType::kInt64) : 0);
        case VectorOp::kAddRelu:
        case VectorOp::kSubRelu:
            return kFloats | bit(DType::kInt16);
        case VectorOp::kRelu:
            return kFloats | bit(DType::kInt32);
        case VectorOp::kDuplicate:
        case VectorOp::kCopy:
            return kWide | (has_more_types ? kBytes | kLongs | kFp8 : 0);
        case VectorOp::kIndex:
            return kFloats | kSigned;
        case VectorOp::kSelect:
            return has_more_types ? kWide | kBytes | kLongs : kFloats;
        case VectorOp::kCompare:
            if (has_more_types) return kWide | kBytes | kLongs;
            return kFloats | (static_cast<Comparison>(instruction.mode) == Comparison::kEqual ? bit(DType::kInt32) : 0);
        default:
            return kFloats;
    }
}

// Wide enough that integers wrap only on the final store, and that 16-bit floats round once.
template <typename T>
using Wide = std::conditional_t<std::is_integral_v<T>, std::conditional_t<sizeof(T) == 8, __int128_t, int64_t>, float>;

template <typename W>
bool is_nan(W value) {
    return std::is_same_v<W, float> && std::isnan(static_cast<float>(value));
}

template <typename T>
float flush_subnormal(float value) {
    const float smallest_normal = std::is_same_v<T, Half> ? 0x1p-14F : std::numeric_limits<float>::min();
    return std::fabs(value) < smallest_normal ? std::copysign(0.0F, value) : value;
}

// The reference allows the plain division an error of one ulp. Rounding it toward zero shows who relies on more.
template <typename T>
float divide_inexactly(float dividend, float divisor, uint8_t precision) {
    const auto flushed = [&](float value) {
        return (precision & kKeepsSubnormals) != 0 ? value : flush_subnormal<T>(value);
    };
    const double exact = static_cast<double>(flushed(dividend)) / flushed(divisor);
    const auto nearest = static_cast<float>(exact);
    const bool truncates =
        (precision & kDividesExactly) == 0 && std::isfinite(nearest) && std::fabs(nearest) > std::fabs(exact);
    return flushed(truncates ? std::nextafter(nearest, 0.0F) : nearest);
}

template <typename T, typename W>
W shift(W wide, W by, bool left, bool rounds) {
    constexpr W kMost = sizeof(T) == 8 ? 64 : 32;
    by = std::clamp<W>(by, 0, kMost);
    if (left) return by == 64 ? 0 : static_cast<W>(static_cast<uint64_t>(wide) << by);
    return (wide >> by) + (rounds && std::is_signed_v<T> && by > 0 ? (wide >> (by - 1)) & 1 : 0);
}

template <typename W>
bool compare(Comparison comparison, W a, W b) {
    switch (comparison) {
        case Comparison::kLess:
            return a < b;
        case Comparison::kGreater:
            return a > b;
        case Comparison::kEqual:
            return a == b;
        case Comparison::kLessEqual:
            return a <= b;
        case Comparison::kGreaterEqual:
            return a >= b;
        default:
            return a != b;
    }
}

// `Source` differs from T only for a multiply-add of halves into floats.
template <typename T, typename Source, bool kFlushes>
void compute(const VectorInstruction& instruction, const LaneArrays& lanes) {
    using W = Wide<T>;
    T* dst = static_cast<T*>(lanes.dst);
    const auto* src0 = static_cast<const Source*>(lanes.src0);
    const auto* src1 = static_cast<const Source*>(lanes.src1);
    const int64_t count = lanes.count;
    const auto each = [&](const auto& function) {
        for (int64_t i = 0; i < count; ++i) dst[i] = static_cast<T>(function(W(src0[i]), W(src1[i])));
    };
    switch (instruction.op) {
        case VectorOp::kAdd:
            return each([](W a, W b) { return a + b; });
        case VectorOp::kSub:
            return each([](W a, W b) { return a - b; });
        case VectorOp::kMax:
            return each([](W a, W b) { return a > b || is_nan(a) ? a : b; });
        case VectorOp::kMin:
            return each([](W a, W b) { return a < b || is_nan(a) ? a : b; });
        case VectorOp::kAddRelu:
            return each([](W a, W b) { return a + b <= 0 ? 0 : a + b; });
        case VectorOp::kSubRelu:
            return each([](W a, W b) { return a - b <= 0 ? 0 : a - b; });
        case VectorOp::kNeg:
            return each([](W a, W) { return -a; });
        case VectorOp::kCopy:
            std::memcpy(lanes.dst, src0, count * sizeof(T));
            return;
        case VectorOp::kRelu:
            return each([](W a, W) { return a <= 0 ? 0 : a; });
        case VectorOp::kIndex:
            for (int64_t i = 0; i < count; ++i) dst[i] = static_cast<T>(W(src1[0]) + W(lanes.first_index + i));
            return;
        case VectorOp::kDuplicate:
            std::memcpy(lanes.dst, src1, count * sizeof(T));
            return;
        case VectorOp::kSelect:
            for (int64_t i = 0; i < count; ++i) dst[i] = static_cast<T>(lanes.selector[i] != 0 ? src0[i] : src1[i]);
            return;
        case VectorOp::kCompare:
            for (int64_t i = 0; i < count; ++i) {
                static_cast<uint8_t*>(lanes.dst)[i] =
                    compare<W>(static_cast<Comparison>(instruction.mode), src0[i], src1[i]);
            }
            return;
        default:
            break;
    }
    if constexpr (std::is_integral_v<T>) {
        switch (instruction.op) {
            case VectorOp::kMul:
                return each([](W a, W b) { return static_cast<uint64_t>(a) * static_cast<uint64_t>(b); });
            case VectorOp::kAnd:
                return each([](W a, W b) { return a & b; });
            case VectorOp::kOr:
                return each([](W a, W b) { return a | b; });
            case VectorOp::kXor:
                return each([](W a, W b) { return a ^ b; });
            case VectorOp::kAbs:
                return each([](W a, W) { return a < 0 ? -a : a; });
            case VectorOp::kDiv:
                return each([](W a, W b) { return b == 0 ? -1 : a / b; });
            case VectorOp::kMulAdd:
                for (int64_t i = 0; i < count; ++i)
                    dst[i] = static_cast<T>(static_cast<uint64_t>(src0[i]) * static_cast<uint64_t>(src1[i]) + dst[i]);
                return;
            case VectorOp::kNot:
                return each([](W a, W) { return ~a; });
            default:
                break;
        }
        const bool left = instruction.op == VectorOp::kShiftLeft;
        each([&](W a, W b) { return shift<T>(a, b, left, instruction.mode != 0); });
    } else {
        const bool flushes = kFlushes && (instruction.mode & kKeepsSubnormals) == 0;
        const auto flushed = [&](W value) { return flushes ? flush_subnormal<T>(value) : value; };
        switch (instruction.op) {
            case VectorOp::kMul:
                return each([](W a, W b) { return a * b; });
            case VectorOp::kDiv:
                return each([&](W a, W b) { return kFlushes ? divide_inexactly<T>(a, b, instruction.mode) : a / b; });
            case VectorOp::kLeakyRelu:
                return each([](W a, W b) { return a < 0 ? a * b : a; });
            case VectorOp::kAbs:
                return each([](W a, W) { return std::fabs(a); });
            case VectorOp::kExp:
                return each([&](W a, W) { return flushed(std::exp(a)); });
            case VectorOp::kLn:
                return each([&](W a, W) { return std::log(flushed(a)); });
            case VectorOp::kSqrt:
                return each([&](W a, W) { return std::sqrt(flushed(a)); });
            case VectorOp::kLog2:
                return each([&](W a, W) { return std::log2(flushed(a)); });
            case VectorOp::kLog10:
                return each([&](W a, W) { return std::log10(flushed(a)); });
            case VectorOp::kReciprocal:
                return each([&](W a, W) { return 1 / flushed(a); });
            case VectorOp::kRsqrt:
                return each([&](W a, W) { return 1 / std::sqrt(flushed(a)); });
            case VectorOp::kAbsSub:
                return each([](W a, W b) { return std::fabs(a - b); });
            case VectorOp::kExpSub:
                return each([&](W a, W b) { return flushed(std::exp(a - b)); });
            case VectorOp::kScaleDst:
            case VectorOp::kScaleDstRelu:
                for (int64_t i = 0; i < count; ++i) {
                    const W sum = W(dst[i]) * W(src0[i]) + W(src1[i]);
                    dst[i] = instruction.op == VectorOp::kScaleDstRelu && sum <= 0 ? 0 : sum;
                }
                return;
            default:
                break;
        }
        for (int64_t i = 0; i < count; ++i) dst[i] = static_cast<T>(W(src0[i]) * W(src1[i]) + W(dst[i]));
    }
}

// The calls that narrow their result: MulCast, AddReluCast, SubReluCast, AddDeqRelu and CastDeq.
template <typename T, typename Source>
void compute_and_narrow(const VectorInstruction& instruction, const LaneArrays& lanes) {
    const auto* src0 = static_cast<const Source*>(lanes.src0);
    const auto* src1 = static_cast<const Source*>(lanes.src1);
    const auto scale = static_cast<float>(bit_cast<Half>(static_cast<uint16_t>(instruction.scalar)));
    for (int64_t i = 0; i < lanes.count; ++i) {
        const auto a = static_cast<double>(src0[i]);
        const auto b = static_cast<double>(src1[i]);
        double value = std::max(instruction.op == VectorOp::kSubRelu ? a - b : a + b, 0.0);
        if (instruction.op == VectorOp::kMul) value = a * b;
        if (instruction.op == VectorOp::kAddDeqRelu) value = std::max((a + b) * scale, 0.0);
        if (instruction.op == VectorOp::kDequantise) value = a * scale;
        if constexpr (std::is_integral_v<T>) {
            value = std::clamp<double>(std::isnan(value) ? 0 : std::rint(value), std::numeric_limits<T>::min(),
                                       std::numeric_limits<T>::max());
        }
        static_cast<T*>(lanes.dst)[i] = static_cast<T>(value);
    }
}

LaneFunction find_mixed_function(VectorOp op, DType to, DType from) {
    const auto is = [&](DType source, DType result) { return from == source && to == result; };
    if (op == VectorOp::kMulAdd && is(DType::kHalf, DType::kFloat)) return compute<float, Half, false>;
    if (op == VectorOp::kExpSub && is(DType::kHalf, DType::kFloat)) return compute<float, Half, true>;
    if (op >= VectorOp::kAddDeqRelu)
        return is(DType::kInt32, DType::kHalf) ? compute_and_narrow<Half, int32_t> : nullptr;
    const bool rectifies = op == VectorOp::kAddRelu || op == VectorOp::kSubRelu;
    if ((rectifies || op == VectorOp::kMul) && is(DType::kHalf, DType::kInt8)) return compute_and_narrow<int8_t, Half>;
    if (op == VectorOp::kMul && is(DType::kHalf, DType::kUint8)) return compute_and_narrow<uint8_t, Half>;
    if (rectifies && is(DType::kInt16, DType::kInt8)) return compute_and_narrow<int8_t, int16_t>;
    return rectifies && is(DType::kFloat, DType::kHalf) ? compute_and_narrow<Half, float> : nullptr;
}

// These only move, so any type of the same size will do.
DType plain_type(DType type) {
    return (bit(type) & kFp8) != 0 || (type > DType::kInt4 && type <= DType::kOpaque) ? DType::kUint8 : type;
}

}  // namespace

LaneFunction lane_function_for(VectorOp op, DType type, const Capabilities& chip) {
    const bool only_moves = op == VectorOp::kCopy || op == VectorOp::kDuplicate || op == VectorOp::kSelect;
    return visit_type(only_moves ? plain_type(type) : type, [&](auto value) -> LaneFunction {
        using T = decltype(value);
        if constexpr (std::is_integral_v<T>) {
            return compute<T, T, false>;
        } else if constexpr (sizeof(T) == 1) {
            return nullptr;
        } else {
            return chip.flushes_subnormals ? compute<T, T, true> : compute<T, T, false>;
        }
    });
}

LaneFunction find_lane_function(const VectorInstruction& instruction, const Capabilities& chip) {
    if (instruction.op == VectorOp::kCast) return find_cast(instruction, chip);
    const bool has_source = instruction.src0.at.memory != Memory::kNone;
    const DType type = has_source ? instruction.src0.at.type : instruction.dst.at.type;
    if (instruction.op != VectorOp::kCompare && type != instruction.dst.at.type) {
        return find_mixed_function(instruction.op, instruction.dst.at.type, type);
    }
    if ((supported_types(instruction, chip.has_more_vector_types) & bit(type)) == 0) return nullptr;
    return lane_function_for(instruction.op, type, chip);
}

void saturate(void* values, DType type, int64_t count) {
    const auto limit = [&](auto* codes, unsigned largest, unsigned infinity) {
        const unsigned sign = 1U << (8 * sizeof(*codes) - 1);
        for (int64_t i = 0; i < count; ++i) {
            const unsigned magnitude = codes[i] & (sign - 1);
            if (magnitude > largest) codes[i] = magnitude == infinity ? (codes[i] & sign) | largest : 0;
        }
    };
    if (type == DType::kHalf) limit(static_cast<uint16_t*>(values), 0x7BFF, 0x7C00);
    if (type == DType::kBf16) limit(static_cast<uint16_t*>(values), 0x7F7F, 0x7F80);
}

}  // namespace ascendsim
