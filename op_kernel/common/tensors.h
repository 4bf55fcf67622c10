// Making and filling tensors.
#pragma once

#include "chip.h"
#include "scalar_math.h"

namespace aa {

using AscendC::GlobalTensor;
using AscendC::LocalTensor;

template <typename T>
__aicore__ inline GlobalTensor<T> global_tensor(GM_ADDR address) {
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
    return tensor;
}

template <typename T>
__aicore__ inline LocalTensor<T> ub_tensor(uint32_t address, int32_t count) {
    return LocalTensor<T>(AscendC::TPosition::VECCALC, address, count);
}

// Fills elements begin..end, which may start anywhere: an instruction starts on a block, so a mask covers the first.
template <typename T>
__aicore__ inline void fill_range(const LocalTensor<T>& tensor, int32_t begin, int32_t end, T value) {
    constexpr int32_t kPerBlock = kBlockBytes / sizeof(T);
    const int32_t skipped = begin % kPerBlock;
    if (skipped != 0 && begin < end) {
        const int32_t count = smaller(end - begin, kPerBlock - skipped);
        uint64_t mask[2] = {((uint64_t{1} << count) - 1) << skipped, 0};
        AscendC::Duplicate(tensor[begin - skipped], value, mask, 1, 1, 8);
        begin += count;
    }
    if (begin < end) AscendC::Duplicate(tensor[begin], value, end - begin);
}

}  // namespace aa
