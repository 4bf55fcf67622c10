// What differs between the chips, as far as the kernels care.
#pragma once

#include "kernel_operator.h"

namespace aa {

struct Ascend910b {
    static constexpr uint32_t kL1Bytes = 512 * 1024;
    static constexpr uint32_t kL0aBytes = 64 * 1024;
    static constexpr uint32_t kL0bBytes = 64 * 1024;
    static constexpr uint32_t kL0cBytes = 128 * 1024;
    static constexpr uint32_t kUbBytes = 192 * 1024;
    static constexpr bool kL0aIsNz = false;
    static constexpr bool kWaitHoldsOnePipe = false;
};

struct Ascend950 : Ascend910b {
    static constexpr uint32_t kL0cBytes = 256 * 1024;
    static constexpr uint32_t kUbBytes = 248 * 1024;
    static constexpr bool kL0aIsNz = true;
    static constexpr bool kWaitHoldsOnePipe = true;
};

#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
using Chip = Ascend950;
#else
using Chip = Ascend910b;
#endif

constexpr int32_t kBlockBytes = 32;
constexpr int32_t kFloatsPerBlock = kBlockBytes / sizeof(float);
constexpr int32_t kFloatLanes = 64;  // Of one repeat.
constexpr int32_t kFractalSide = 16;
constexpr int32_t kVectorsPerCube = 2;

}  // namespace aa
