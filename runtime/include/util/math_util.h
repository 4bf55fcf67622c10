// Rounded division, for host code.
#pragma once

namespace Ops {
namespace Base {

template <typename T>
T FloorDiv(T x, T y) {
    return y == 0 ? x : x / y;
}
template <typename T>
T CeilDiv(T x, T y) {
    return y == 0 ? x : x / y + (x % y != 0 && (x > 0) == (y > 0) ? 1 : 0);
}
template <typename T>
T FloorAlign(T x, T align) {
    return FloorDiv(x, align) * align;
}
template <typename T>
T CeilAlign(T x, T align) {
    return CeilDiv(x, align) * align;
}

}  // namespace Base
}  // namespace Ops
