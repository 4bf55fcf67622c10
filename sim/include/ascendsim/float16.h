// The two 16-bit floating-point types. Conversions round to nearest, ties to even.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

namespace ascendsim {

template <typename To, typename From>
inline To bit_cast(const From& from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    std::memcpy(static_cast<void*>(&to), &from, sizeof(To));
    return to;
}

struct HalfFormat {
    static uint16_t encode(float value) {
        const auto bits = bit_cast<uint32_t>(value);
        const uint32_t sign = (bits >> 16) & 0x8000U;
        const uint32_t magnitude = bits & 0x7FFFFFFFU;
        if (magnitude > 0x7F800000U) return sign | 0x7E00U;
        if (magnitude >= 0x477FF000U) return sign | 0x7C00U;
        // Floats next to 0.5 are spaced like subnormal halves, so the addition does the rounding.
        if (magnitude < 0x38800000U) return sign | (bit_cast<uint32_t>(bit_cast<float>(magnitude) + 0.5F) & 0x7FFU);
        return sign | ((magnitude - 0x38000000U + 0xFFFU + ((magnitude >> 13) & 1U)) >> 13);
    }
    static float decode(uint16_t bits) {
        const uint32_t sign = (bits & 0x8000U) << 16;
        const uint32_t magnitude = (bits & 0x7FFFU) << 13;
        const uint32_t finite = bit_cast<uint32_t>(bit_cast<float>(magnitude) * 0x1p112F);
        return bit_cast<float>(sign | (magnitude >= 0x0F800000U ? magnitude | 0x7F800000U : finite));
    }
};

struct Bf16Format {
    static uint16_t encode(float value) {
        const auto bits = bit_cast<uint32_t>(value);
        if ((bits & 0x7FFFFFFFU) > 0x7F800000U) return (bits >> 16) | 0x40U;
        return (bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16;
    }
    static float decode(uint16_t bits) { return bit_cast<float>(static_cast<uint32_t>(bits) << 16); }
};

template <typename Format, typename Bits = uint16_t>
class SmallFloat {
public:
    SmallFloat() = default;
    template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
    SmallFloat(T value) : bits_(Format::encode(static_cast<float>(value))) {}
    template <typename Other, typename OtherBits>
    explicit SmallFloat(SmallFloat<Other, OtherBits> value) : SmallFloat(static_cast<float>(value)) {}
    operator float() const { return Format::decode(bits_); }

private:
    Bits bits_;
};

using Half = SmallFloat<HalfFormat>;
using Bf16 = SmallFloat<Bf16Format>;

// As kernels and the table of dtypes call them.
using half = Half;
using bfloat16_t = Bf16;

}  // namespace ascendsim
