// Making and filling tensors.
#pragma once

#include "pipeline.h"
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

// A tensor takes whole blocks.
template <typename T>
__aicore__ inline LocalTensor<T> ub_tensor(uint32_t address, int32_t count) {
    return LocalTensor<T>(AscendC::TPosition::VECCALC, address, round_up<int32_t>(count, kBlockBytes / sizeof(T)));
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

// Writes 0, 1, 2 and so on; `count` is a power of two. The 910B's CreateVecIndex needs a TPipe.
__aicore__ inline void count_up(const LocalTensor<int32_t>& tensor, int32_t count) {
    constexpr int32_t kPerBlock = kBlockBytes / sizeof(int32_t);
    for (int32_t i = 0; i < kPerBlock; ++i) tensor.SetValue(i, i);
    order_pipes<HardEvent::S_V>();
    for (int32_t done = kPerBlock; done < count; done *= 2) {
        AscendC::Adds(tensor[done], tensor, done, done);
        vector_barrier();
    }
}

}  // namespace aa
