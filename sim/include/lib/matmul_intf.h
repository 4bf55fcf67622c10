// The Matmul object, and the arithmetic helpers that come with it.
#pragma once

#include "ascendc_api/high_level/matmul.h"
#include "kernel_operator.h"

namespace AscendC {

// Kernels borrow these from the vendor's own Matmul.
enum class McgShfMode : uint8_t { SINGLE_DST_MODE, DUAL_DST_SPLIT_M, DUAL_DST_SPLIT_N };
namespace Impl {
namespace Detail {}
#if __NPU_ARCH__ == 3510
constexpr FixpipeConfig CFG_ROW_MAJOR_UB = {CO2Layout::ROW_MAJOR, true};
#endif
}  // namespace Impl

template <typename T>
constexpr int32_t AuxGetC0Size() {
    return ascendsim::elements_in<T>(ONE_BLK_SIZE);
}

template <typename T>
T CeilAlign(T num1, T num2) {
    return (num1 + num2 - 1) / num2 * num2;
}

// Arguments of mixed types end up here, and lose their upper bits as they do on the card.
inline uint16_t CeilDiv(uint16_t num1, uint16_t num2) { return static_cast<uint16_t>(DivCeil(num1, num2)); }
inline uint16_t CeilAlign(uint16_t num1, uint16_t num2) { return static_cast<uint16_t>(AlignUp(num1, num2)); }

}  // namespace AscendC

namespace matmul = AscendC;
