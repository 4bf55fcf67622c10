// Cast: the pairs of types that each chip converts, and its rounding modes.
#include <algorithm>
#include <cmath>
#include <limits>

#include "arithmetic.h"

namespace ascendsim {
namespace {

constexpr unsigned kExact = 1U << static_cast<int>(Rounding::kNone);
constexpr unsigned kOdd = 1U << static_cast<int>(Rounding::kOdd);
constexpr unsigned kNearest = 1U << static_cast<int>(Rounding::kNearestEven);
constexpr unsigned kRounded = kOdd - 1 - kExact;

struct Conversion {
    DType from;
    DType to;
    unsigned modes_on_910b;
    unsigned modes_on_950;
};

using D = DType;
constexpr Conversion kConversions[] = {
    {D::kInt8, D::kHalf, kExact, kExact},
    {D::kInt8, D::kInt16, 0, kExact},
    {D::kInt8, D::kInt32, 0, kExact},
    {D::kUint8, D::kHalf, kExact, kExact},
    {D::kUint8, D::kUint16, 0, kExact},
    {D::kUint8, D::kUint32, 0, kExact},
    {D::kInt16, D::kHalf, kRounded | kExact, kRounded},
    {D::kInt16, D::kFloat, kExact, kExact},
    {D::kInt16, D::kInt32, 0, kExact},
    {D::kUint16, D::kUint32, 0, kExact},
    {D::kHalf, D::kInt8, kRounded | kExact, kRounded},
    {D::kHalf, D::kUint8, kRounded | kExact, kRounded},
    {D::kHalf, D::kInt16, kRounded, kRounded},
    {D::kHalf, D::kInt32, kRounded, kRounded},
    {D::kHalf, D::kBf16, 0, kRounded},
    {D::kHalf, D::kFloat, kExact, kExact},
    {D::kBf16, D::kHalf, 0, kRounded},
    {D::kBf16, D::kInt32, kRounded, kRounded},
    {D::kBf16, D::kFloat, kExact, kExact},
    {D::kInt32, D::kInt16, kExact, kExact},
    {D::kInt32, D::kFloat, kRounded | kExact, kRounded},
    {D::kInt32, D::kInt64, kExact, kExact},
    {D::kFloat, D::kInt16, kRounded, kRounded},
    {D::kFloat, D::kHalf, kRounded | kExact | kOdd, kRounded | kExact | kOdd},
    {D::kFloat, D::kBf16, kRounded, kRounded},
    {D::kFloat, D::kInt32, kRounded, kRounded},
    {D::kFloat, D::kFloat, kRounded, kRounded},
    {D::kFloat, D::kInt64, kRounded, kRounded},
    {D::kInt64, D::kInt32, kExact, kExact},
    {D::kInt64, D::kFloat, kRounded, kRounded},
    {D::kInt16, D::kUint8, 0, kExact},
    {D::kInt16, D::kUint32, 0, kExact},
    {D::kUint16, D::kUint8, 0, kExact},
    {D::kInt32, D::kUint8, 0, kExact},
    {D::kInt32, D::kUint16, 0, kExact},
    {D::kUint32, D::kUint8, 0, kExact},
    {D::kUint32, D::kInt16, 0, kExact},
    {D::kUint32, D::kUint16, 0, kExact},
    {D::kHalf, D::kHalf, 0, kRounded},
    {D::kBf16, D::kBf16, 0, kRounded},
    {D::kFloat, D::kE4m3, 0, kNearest},
    {D::kFloat, D::kE5m2, 0, kNearest},
    {D::kE4m3, D::kFloat, 0, kExact},
    {D::kE5m2, D::kFloat, 0, kExact},
    {D::kBf16, D::kE8m0, 0, kExact},
    {D::kE8m0, D::kBf16, 0, kExact},
    {D::kHalf, D::kInt4, kRounded | kExact, kRounded | kExact},
    {D::kInt16, D::kInt4, 0, kExact},
    {D::kInt4, D::kHalf, kExact, kExact},
    {D::kInt4, D::kBf16, 0, kExact},
    {D::kInt4, D::kInt16, 0, kExact},
};

template <typename Real>
Real round_to_integer(Real value, Rounding mode) {
    switch (mode) {
        case Rounding::kDown:
            return std::floor(value);
        case Rounding::kUp:
            return std::ceil(value);
        case Rounding::kNearestAway:
            return std::round(value);
        case Rounding::kTowardZero:
            return std::trunc(value);
        case Rounding::kOdd: {
            const Real whole = std::trunc(value);
            return whole == value || std::fmod(whole, 2) != 0 ? whole : whole + std::copysign(Real{1}, value);
        }
        default:
            return std::rint(value);
    }
}

template <typename To, typename Real>
To round_to_float(Real value, Rounding mode) {
    const To nearest(static_cast<float>(value));
    if (!std::isfinite(value) || static_cast<float>(nearest) == value) return nearest;
    constexpr bool kIsHalf = std::is_same_v<To, Half>;
    constexpr int kDigits = std::is_same_v<To, float> ? 23 : (kIsHalf ? 10 : 7);
    const Real spacing = std::ldexp(Real{1}, std::max(std::ilogb(value), kIsHalf ? -14 : -126) - kDigits);
    Real rounded = round_to_integer(value / spacing, mode) * spacing;
    const bool toward_zero = mode == Rounding::kTowardZero || mode == Rounding::kOdd ||
                             mode == (value > 0 ? Rounding::kDown : Rounding::kUp);
    if (kIsHalf && toward_zero) rounded = std::clamp<Real>(rounded, -65504, 65504);
    return To(static_cast<float>(rounded));
}

template <typename To, typename Real>
To to_integer(Real whole, bool wraps) {
    constexpr bool kIsNibble = std::is_same_v<To, int4b_t>;
    using Bounds = std::numeric_limits<std::conditional_t<kIsNibble, int8_t, To>>;
    constexpr auto kHighest = Bounds::max() >> (kIsNibble ? 4 : 0);
    constexpr auto kLowest = Bounds::min() >> (kIsNibble ? 4 : 0);
    if (std::isnan(whole)) return 0;
    if (wraps && std::fabs(whole) < 0x1p63) return static_cast<To>(static_cast<int64_t>(whole));
    if (whole >= static_cast<Real>(kHighest)) return kHighest;
    return static_cast<To>(static_cast<int64_t>(std::max(whole, static_cast<Real>(kLowest))));
}

template <typename To, typename From>
To convert(From from, uint8_t settings) {
    using Real = std::conditional_t<sizeof(From) == 8, long double, double>;
    const auto mode = static_cast<Rounding>(settings & kRoundingBits);
    const auto value = static_cast<Real>(from);
    if constexpr (std::is_integral_v<To> || std::is_same_v<To, int4b_t>) {
        return to_integer<To>(round_to_integer(value, mode),
                              (settings & kWrapsIntegers) != 0 && sizeof(To) <= sizeof(From));
    } else if constexpr (std::is_same_v<To, From>) {
        return To(round_to_integer(value, mode));
    } else if constexpr (sizeof(To) == 1) {
        constexpr Real kLargest = std::is_same_v<To, fp8_e4m3fn_t> ? 448 : 57344;
        if (std::is_same_v<To, fp8_e8m0_t> || (settings & kSaturatesFloats) == 0) return To(value);
        return To(std::isnan(value) ? 0 : std::clamp(value, -kLargest, kLargest));
    } else {
        // The constructors round to nearest even, and are much faster.
        if (sizeof(From) < 8 && mode <= Rounding::kNearestEven) return To(static_cast<float>(value));
        return round_to_float<To>(value, mode);
    }
}

template <size_t kIndex>
void cast_lanes(const VectorInstruction& instruction, const LaneArrays& lanes) {
    using To = TypeOf<kConversions[kIndex].to>;
    using From = TypeOf<kConversions[kIndex].from>;
    for (int64_t i = 0; i < lanes.count; ++i) {
        static_cast<To*>(lanes.dst)[i] = convert<To>(static_cast<const From*>(lanes.src0)[i], instruction.mode);
    }
    if ((instruction.mode & kSaturatesFloats) != 0) saturate(lanes.dst, kConversions[kIndex].to, lanes.count);
}

template <size_t... kIndex>
LaneFunction function_at(size_t index, std::index_sequence<kIndex...>) {
    constexpr LaneFunction kFunctions[] = {cast_lanes<kIndex>...};
    return kFunctions[index];
}

}  // namespace

void cast_scalar(const Call& call, void* dst, DType to, const void* src, DType from, Rounding rounding) {
    VectorInstruction instruction{VectorOp::kCast, {}, {}};
    instruction.dst.at.type = to;
    instruction.src0.at.type = from;
    instruction.mode = static_cast<uint8_t>(rounding);
    const LaneFunction function = find_cast(instruction, Capabilities{});
    if (function == nullptr) reject(call, "the scalar unit has no cast between these types with this roundMode");
    function(instruction, {dst, src, nullptr, nullptr, 1, 0});
}

LaneFunction find_cast(const VectorInstruction& instruction, const Capabilities& chip) {
    constexpr size_t kCount = sizeof(kConversions) / sizeof(Conversion);
    for (size_t i = 0; i < kCount; ++i) {
        const Conversion& each = kConversions[i];
        if (each.from != instruction.src0.at.type || each.to != instruction.dst.at.type) continue;
        if ((chip.pick(each.modes_on_910b, each.modes_on_950) >> (instruction.mode & kRoundingBits) & 1U) == 0)
            return nullptr;
        return function_at(i, std::make_index_sequence<kCount>());
    }
    return nullptr;
}

}  // namespace ascendsim
