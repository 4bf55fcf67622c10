// Index arithmetic. Device code has no standard library.
#pragma once

#include "kernel_operator.h"

namespace aa {

constexpr float kInfinity = __builtin_inff();
constexpr float kLargestFloat = 3.40282347e+38F;
constexpr float kSmallestNormalFloat = 1.17549435e-38F;

template <typename T>
__aicore__ inline T smaller(T a, T b) {
    return a < b ? a : b;
}

template <typename T>
__aicore__ inline T larger(T a, T b) {
    return a > b ? a : b;
}

template <typename T>
__aicore__ inline T clamped(T value, T low, T high) {
    return smaller(larger(value, low), high);
}

template <typename T>
__aicore__ inline T ceil_div(T value, T unit) {
    return (value + unit - 1) / unit;
}

template <typename T>
__aicore__ inline T round_up(T value, T unit) {
    return ceil_div(value, unit) * unit;
}

}  // namespace aa
