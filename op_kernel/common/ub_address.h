// The 950's register API takes pointers in place of tensors.
#pragma once

#include "tensors.h"

namespace aa {

template <typename T>
__aicore__ inline __ubuf__ T* address_of(const LocalTensor<T>& tensor) {
    return reinterpret_cast<__ubuf__ T*>(tensor.GetPhyAddr());  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace aa
