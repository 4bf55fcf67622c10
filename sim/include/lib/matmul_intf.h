// The Matmul object, and the arithmetic helpers that come with it.
#pragma once

#include "ascendc_api/high_level/matmul.h"
#include "kernel_operator.h"

namespace AscendC {

template <typename T>
T CeilAlign(T num1, T num2) {
    return (num1 + num2 - 1) / num2 * num2;
}

// Arguments of mixed types end up here, and lose their upper bits as they do on the card.
inline uint16_t CeilDiv(uint16_t num1, uint16_t num2) { return static_cast<uint16_t>(DivCeil(num1, num2)); }
inline uint16_t CeilAlign(uint16_t num1, uint16_t num2) { return static_cast<uint16_t>(AlignUp(num1, num2)); }

}  // namespace AscendC

namespace matmul = AscendC;
