// Moves and converts elements whose type is chosen at run time.
#pragma once

#include "element.h"
#include "tensors.h"

namespace aa {

using Bytes = LocalTensor<uint8_t>;

__aicore__ inline int32_t size_of(Element element) {
    // Without branches, since each copy of a row asks.
    constexpr uint32_t kWords = 1U << static_cast<int>(Element::kFloat) | 1U << static_cast<int>(Element::kInt32);
    constexpr uint32_t kHalves = 1U << static_cast<int>(Element::kHalf) | 1U << static_cast<int>(Element::kBf16);
    const auto bit = static_cast<int>(element);
    return static_cast<int32_t>(1 + 3 * (kWords >> bit & 1U) + (kHalves >> bit & 1U));
}

// Rows of elements. In UB each starts on a block.
struct RowCopy {
    int32_t element_bytes;
    int32_t rows;
    int32_t columns;
    int64_t global_stride;
    int32_t ub_pitch_bytes;

    __aicore__ inline void load(const Bytes& target, GM_ADDR tensor, int64_t first) const {
        load(target, global_tensor<uint8_t>(tensor), first);
    }
    __aicore__ inline void load(const Bytes& target, const GlobalTensor<uint8_t>& tensor, int64_t first) const {
        for (int32_t row = 0; row < rows; row += rows_at_once()) {
            const AscendC::DataCopyExtParams params(rows_at_once(), row_bytes(), global_gap(), ub_gap(), 0);
            AscendC::DataCopyPad(target[row * ub_pitch_bytes], tensor[byte_of(first, row)], params,
                                 AscendC::DataCopyPadExtParams<uint8_t>());
        }
    }
    __aicore__ inline void store(GM_ADDR tensor, int64_t first, const Bytes& source) const {
        for (int32_t row = 0; row < rows; row += rows_at_once()) {
            const AscendC::DataCopyExtParams params(rows_at_once(), row_bytes(), ub_gap(), global_gap(), 0);
            AscendC::DataCopyPad(global_tensor<uint8_t>(tensor)[byte_of(first, row)], source[row * ub_pitch_bytes],
                                 params);
        }
    }

private:
    __aicore__ inline uint32_t row_bytes() const { return columns * element_bytes; }
    __aicore__ inline uint32_t ub_gap() const { return (ub_pitch_bytes - row_bytes()) / kBlockBytes; }
    __aicore__ inline int64_t gap_bytes() const { return (global_stride - columns) * element_bytes; }
    // The instruction's gap is unsigned and has 32 bits.
    __aicore__ inline bool gap_fits() const { return static_cast<uint64_t>(gap_bytes()) <= UINT32_MAX; }
    __aicore__ inline int32_t rows_at_once() const { return gap_fits() ? rows : 1; }
    __aicore__ inline uint32_t global_gap() const { return gap_fits() ? gap_bytes() : 0; }
    __aicore__ inline int64_t byte_of(int64_t first, int32_t row) const {
        return (first + row * global_stride) * element_bytes;
    }
};

// 8-bit integers pass through `halves`. Only the 950 has fp8.
__aicore__ inline void to_float(const LocalTensor<float>& target, const Bytes& source, Element element, int32_t count,
                                const LocalTensor<half>& halves) {
    constexpr AscendC::RoundMode kExact = AscendC::RoundMode::CAST_NONE;
    vector_barrier();
    switch (element) {
        case Element::kFloat:
            return AscendC::Muls(target, source.ReinterpretCast<float>(), 1.0F, count);
        case Element::kBf16:
            return AscendC::Cast(target, source.ReinterpretCast<bfloat16_t>(), kExact, count);
        case Element::kHalf:
            return AscendC::Cast(target, source.ReinterpretCast<half>(), kExact, count);
#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
        case Element::kFp8:
            return AscendC::Cast(target, source.ReinterpretCast<fp8_e4m3fn_t>(), kExact, count);
#endif
        case Element::kUint8:
            AscendC::Cast(halves, source, kExact, count);
            break;
        default:
            AscendC::Cast(halves, source.ReinterpretCast<int8_t>(), kExact, count);
    }
    vector_barrier();
    AscendC::Cast(target, halves, kExact, count);
}

// Floats round to nearest even, and what fp8 cannot hold becomes NaN. int8 rounds as asked, and saturates. The 910B has
// no cast from float to int8, so that goes back and forth between the two tensors: it spoils `source`, and `target`
// must hold two bytes an element.
__aicore__ inline void from_float(const Bytes& target, const LocalTensor<float>& source, Element element, int32_t count,
                                  AscendC::RoundMode int8_rounding = AscendC::RoundMode::CAST_ROUND) {
    constexpr AscendC::RoundMode kNearestEven = AscendC::RoundMode::CAST_RINT;
    vector_barrier();
    switch (element) {
        case Element::kFloat:
            return AscendC::Muls(target.ReinterpretCast<float>(), source, 1.0F, count);
        case Element::kBf16:
            return AscendC::Cast(target.ReinterpretCast<bfloat16_t>(), source, kNearestEven, count);
        case Element::kHalf:
            return AscendC::Cast(target.ReinterpretCast<half>(), source, kNearestEven, count);
#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
        case Element::kFp8:
            return AscendC::Cast(target.ReinterpretCast<fp8_e4m3fn_t>(), source, kNearestEven, count);
#endif
        default:
            AscendC::Cast(target.ReinterpretCast<int16_t>(), source, int8_rounding, count);
            vector_barrier();
            AscendC::Cast(source.ReinterpretCast<half>(), target.ReinterpretCast<int16_t>(), kNearestEven, count);
            vector_barrier();
            AscendC::Cast(target.ReinterpretCast<int8_t>(), source.ReinterpretCast<half>(), kNearestEven, count);
    }
}

}  // namespace aa
