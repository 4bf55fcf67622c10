// The loops of quantize.
#pragma once

#include <cfloat>

#include "op_cpu/simd/floats.h"

namespace aa::cpu {

// fp8 results are written as their bytes.
using QuantizeRows = void (*)(Element input, const char* x, int64_t rows, int64_t width, int8_t* y, float* scales);

template <class Simd, Element kOutput = Element::kInt8>
struct Quantizer {
    using Ops = FloatOps<Simd>;
    using Floats = typename Simd::Floats;
    using Ints = typename Simd::Ints;

    static constexpr int kLanes = Simd::kLanes;
    static constexpr int kShortRow = 512;
    static constexpr int kPrefetchBytes = 2048;  // The hardware's own prefetching stops at the end of each page.

    static void run(Element input, const char* x, int64_t rows, int64_t width, int8_t* y, float* scales) {
        if (input == Element::kFloat) run_as<Element::kFloat>(x, rows, width, y, scales);
        if (input == Element::kHalf) run_as<Element::kHalf>(x, rows, width, y, scales);
        if (input == Element::kBf16) run_as<Element::kBf16>(x, rows, width, y, scales);
    }

private:
    static AA_INLINE Floats magnitude(Floats x) { return bit_cast<Floats>(bit_cast<Ints>(x) & 0x7fffffff); }

    // NaN, which a row with NaN or infinity gives, becomes 0 in int8.
    static AA_INLINE Ints round(Floats x) {
        if constexpr (kOutput == Element::kFp8) return Ops::round_to_fp8(x);
        return Simd::round(magnitude(x) < kInfinity ? x : Floats{});
    }

    // `alongside(i)` is called for each whole vector.
    template <Element kInput, class Alongside>
    static AA_INLINE float scale_of(const char* x, int64_t whole, int rest, Alongside alongside) {
        constexpr int kBytes = element_bytes(kInput);
        Floats largest = rest > 0 ? magnitude(Ops::template read_first<kInput>(x + whole * kBytes, rest)) : Floats{};
        for (int64_t i = 0; i < whole; i += kLanes) {
            __builtin_prefetch(x + i * kBytes + kPrefetchBytes);
            largest = Ops::max_magnitude(largest, magnitude(Ops::template read<kInput>(x + i * kBytes)));
            alongside(i);
        }
        return Ops::template across<Ops::max_magnitude>(largest)[0] /
               (kOutput == Element::kFp8 ? kLargestFp8 : kLargestInt8);
    }

    template <Element kInput>
    static void run_as(const char* x, int64_t rows, int64_t width, int8_t* y, float* scales) {
        constexpr int kBytes = element_bytes(kInput);
        const auto rest = static_cast<int>(width % kLanes);
        const int64_t whole = width - rest;
        // Scales are found some rows ahead. So short rows do not wait for theirs, and memory is read during divisions.
        const int64_t ahead = width < kShortRow ? 2 : 1;
        for (int64_t row = 0; row < rows && row < ahead; ++row) {
            scales[row] = scale_of<kInput>(x + row * width * kBytes, whole, rest, [](int64_t) {});
        }
        for (int64_t row = 0; row < rows; ++row, x += width * kBytes, y += width) {
            const float divisor = scales[row] < FLT_MIN ? FLT_MIN : scales[row];
            const auto divide = [&](int64_t i) __attribute__((always_inline)) {
                Simd::store_bytes(y + i, round(Ops::template read<kInput>(x + i * kBytes) / divisor));
            };
            if (row + ahead < rows) {
                scales[row + ahead] = scale_of<kInput>(x + ahead * width * kBytes, whole, rest, divide);
            } else {
                for (int64_t i = 0; i < whole; i += kLanes) divide(i);
            }
            if (rest == 0) continue;
            int8_t last[kLanes];
            Simd::store_bytes(last, round(Ops::template read_first<kInput>(x + whole * kBytes, rest) / divisor));
            __builtin_memcpy(y + whole, last, rest);
        }
    }
};

}  // namespace aa::cpu
