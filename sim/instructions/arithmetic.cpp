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
constexpr unsigned kWide = kFloats | kBf16 | kSigned | kUnsigned;

unsigned supported_types(const VectorInstruction& instruction, bool has_more_types) {
    const bool with_scalar = instruction.src1.at.memory == Memory::kNone;
    const unsigned more = kBf16 | (with_scalar ? 0 : kUnsigned);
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
            return has_more_types ? kSigned | kUnsigned | kBytes : kShorts;
        case VectorOp::kShiftLeft:
        case VectorOp::kShiftRight:
            return kSigned | kUnsigned | (has_more_types ? kBytes : 0);
        case VectorOp::kAddRelu:
            return kFloats | bit(DType::kInt16);
        case VectorOp::kRelu:
            return kFloats | bit(DType::kInt32);
        case VectorOp::kDuplicate:
            return kWide | (has_more_types ? kBytes : 0);
        case VectorOp::kIndex:
            return kFloats | kSigned;
        case VectorOp::kSelect:
            return has_more_types ? kWide | kBytes : kFloats;
        case VectorOp::kCompare:
            if (has_more_types) return kWide | kBytes;
            return kFloats | (static_cast<Comparison>(instruction.mode) == Comparison::kEqual ? bit(DType::kInt32) : 0);
        default:
            return kFloats;
    }
}

// Wide enough that integers wrap only on the final store, and that 16-bit floats round once.
template <typename T>
using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, float>;

template <typename T>
float flush_subnormal(float value) {
    const float smallest_normal = std::is_same_v<T, Half> ? 0x1p-14F : std::numeric_limits<float>::min();
    return std::fabs(value) < smallest_normal ? std::copysign(0.0F, value) : value;
}

// The reference allows the plain division an error of one ulp. Rounding it toward zero shows who relies on more.
template <typename T>
float divide_inexactly(float dividend, float divisor, uint8_t precision) {
    const auto flushed = [&](float value) {
        return (precision & kDividesSubnormals) != 0 ? value : flush_subnormal<T>(value);
    };
    const double exact = static_cast<double>(flushed(dividend)) / flushed(divisor);
    const auto nearest = static_cast<float>(exact);
    const bool truncates =
        (precision & kDividesExactly) == 0 && std::isfinite(nearest) && std::fabs(nearest) > std::fabs(exact);
    return flushed(truncates ? std::nextafter(nearest, 0.0F) : nearest);
}

template <typename T>
int64_t shift(int64_t wide, int64_t by, bool left, bool rounds) {
    by = std::clamp<int64_t>(by, 0, 32);
    if (left) return static_cast<int64_t>(static_cast<uint64_t>(wide) << by);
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
            return each([](W a, W b) { return a > b || std::isnan(a) ? a : b; });
        case VectorOp::kMin:
            return each([](W a, W b) { return a < b || std::isnan(a) ? a : b; });
        case VectorOp::kAddRelu:
            return each([](W a, W b) { return a + b <= 0 ? 0 : a + b; });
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
            case VectorOp::kNot:
                return each([](W a, W) { return ~a; });
            default:
                break;
        }
        const bool left = instruction.op == VectorOp::kShiftLeft;
        each([&](W a, W b) { return shift<T>(a, b, left, instruction.mode != 0); });
    } else {
        const auto flushed = [](W value) { return kFlushes ? flush_subnormal<T>(value) : value; };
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
            default:
                break;
        }
        for (int64_t i = 0; i < count; ++i) dst[i] = static_cast<T>(W(src0[i]) * W(src1[i]) + W(dst[i]));
    }
}

}  // namespace

LaneFunction find_lane_function(const VectorInstruction& instruction, const Capabilities& chip) {
    if (instruction.op == VectorOp::kCast) return find_cast(instruction, chip);
    const bool has_source = instruction.src0.at.memory != Memory::kNone;
    const DType type = has_source ? instruction.src0.at.type : instruction.dst.at.type;
    if ((supported_types(instruction, chip.has_more_vector_types) & bit(type)) == 0) return nullptr;
    if (instruction.op != VectorOp::kCompare && type != instruction.dst.at.type) {
        const bool widens = type == DType::kHalf && instruction.dst.at.type == DType::kFloat;
        return widens && instruction.op == VectorOp::kMulAdd ? compute<float, Half, false> : nullptr;
    }
    return visit_type(type, [&](auto value) -> LaneFunction {
        using T = decltype(value);
        if constexpr (sizeof(T) == 8) {
            return nullptr;
        } else if constexpr (std::is_integral_v<T>) {
            return compute<T, T, false>;
        } else {
            return chip.flushes_subnormals ? compute<T, T, true> : compute<T, T, false>;
        }
    });
}

}  // namespace ascendsim
