// The types of eight bits and fewer.
#pragma once

#include "float16.h"

namespace ascendsim {

// A sign, and `kMantissa` bits below the exponent. `kLargest` is the code of the largest finite number.
template <int kMantissa, unsigned kLargest, bool kHasInfinity>
struct Float8Format {
    static constexpr int kBias = (1 << (6 - kMantissa)) - 1;

    static uint8_t encode(float value) {
        const auto bits = bit_cast<uint32_t>(value);
        const uint32_t sign = bits >> 31 << 7;
        const uint32_t magnitude = bits & 0x7FFFFFFFU;
        if (magnitude > 0x7F800000U) return sign | 0x7FU;
        constexpr int kDropped = 23 - kMantissa;
        constexpr uint32_t kRebias = uint32_t{127 - kBias} << 23;
        if (magnitude < kRebias + (1U << 23)) {
            // Floats next to this one are spaced like the subnormal numbers, so the addition does the rounding.
            const auto anchor = bit_cast<float>(kRebias + (uint32_t{kDropped + 1} << 23));
            return sign | (bit_cast<uint32_t>(bit_cast<float>(magnitude) + anchor) & 0xFFU);
        }
        const uint32_t code =
            (magnitude - kRebias + (1U << (kDropped - 1)) - 1 + (magnitude >> kDropped & 1U)) >> kDropped;
        return sign | (code > kLargest ? kLargest + 1 : code);
    }
    static float decode(uint8_t bits) {
        const uint32_t sign = (bits & 0x80U) << 24;
        const uint32_t code = bits & 0x7FU;
        if (code > kLargest)
            return bit_cast<float>(sign | (kHasInfinity && code == kLargest + 1 ? 0x7F800000U : 0x7FC00000U));
        const float magnitude =
            bit_cast<float>(code << (23 - kMantissa)) * bit_cast<float>(uint32_t{254 - kBias} << 23);
        return bit_cast<float>(sign | bit_cast<uint32_t>(magnitude));
    }
};

// A power of two.
struct ExponentFormat {
    static uint8_t encode(float value) {
        const auto magnitude = bit_cast<uint32_t>(value) & 0x7FFFFFFFU;
        return magnitude == 0x7F800000U ? 0xFE : magnitude >> 23;
    }
    static float decode(uint8_t bits) {
        return bit_cast<float>(bits == 0xFF ? 0x7FC00000U : (bits == 0 ? 0x400000U : uint32_t{bits} << 23));
    }
};

using fp8_e4m3fn_t = SmallFloat<Float8Format<3, 0x7E, false>, uint8_t>;
using fp8_e5m2_t = SmallFloat<Float8Format<2, 0x7B, true>, uint8_t>;
using fp8_e8m0_t = SmallFloat<ExponentFormat, uint8_t>;

// A tensor holds two to a byte, the first in the low half.
class int4b_t {
public:
    int4b_t() = default;
    int4b_t(int value) : bits_(value & 0xF) {}
    operator int() const { return (bits_ ^ 8) - 8; }

private:
    uint8_t bits_;
};

// Two numbers of four bits, the first in the low half. Tensors count each of the two as an element.
template <int kMantissa>
struct Float4Pair {
    static float decode(unsigned code) {
        const unsigned exponent = (code & 7U) >> kMantissa;
        const unsigned fraction = code & ((1U << kMantissa) - 1);
        const unsigned steps = exponent == 0 ? fraction : (fraction | 1U << kMantissa) << (exponent - 1);
        return static_cast<float>(steps) / ((code & 8U) != 0 ? -1.0F : 1.0F) / (1U << kMantissa);
    }

    uint8_t bits;
};

template <typename T>
constexpr bool kIsNibble =
    std::is_same_v<T, int4b_t> || std::is_same_v<T, Float4Pair<1>> || std::is_same_v<T, Float4Pair<2>>;

// Kernels can name and move these, but no instruction converts them.
template <int kKind>
struct OpaqueByte {
    uint8_t bits;
};

template <typename T>
constexpr int64_t bytes_of(int64_t elements) {
    return kIsNibble<T> ? elements / 2 : elements * static_cast<int64_t>(sizeof(T));
}

template <typename T>
constexpr int64_t elements_in(int64_t bytes) {
    return bytes * 2 / bytes_of<T>(2);
}

}  // namespace ascendsim
