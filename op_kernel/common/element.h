// An element type that is chosen at run time. Plain data, shared by the host and the device.
#pragma once

#include <cstdint>

namespace aa {

// kFp8 is e4m3fn, which has NaN and no infinity.
enum class Element : int32_t { kAbsent, kFloat, kHalf, kBf16, kInt8, kBool, kUint8, kInt32, kFp8 };

constexpr float kLargestInt8 = 127.0F;
constexpr float kLargestFp8 = 448.0F;

}  // namespace aa
