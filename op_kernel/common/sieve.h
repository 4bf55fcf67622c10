// Picks elements out of a list in UB, and keeps their order.
#pragma once

#include "tensors.h"

namespace aa {

// Below every score that a row can see.
constexpr float kHiddenScore = -kInfinity;

// Divides a list into the best and the rest. The best are those above `score`, and the first `ties` that equal it.
struct Cut {
    float score;
    int32_t ties;
};

// Finding a cut loads whole registers, and so up to this many scores past the end of a list.
constexpr int32_t kMostReadBeyond = 256;

struct Sieve {
    static constexpr int32_t kRampLength = 512;

    LocalTensor<float> scratch;  // Twice as long as any list.
    LocalTensor<uint8_t> mask;   // A bit for each element.
    LocalTensor<int32_t> ramp;   // Counts up from 0.

    __aicore__ inline void mark(const LocalTensor<float>& scores, AscendC::CMPMODE mode, float pivot,
                                int32_t count) const {
        vector_barrier();
        AscendC::Compares(mask, scores, pivot, mode, round_up(count, kFloatLanes));
        vector_barrier();
    }

    // Copies the elements at the marked places, and returns how many they are.
    __aicore__ inline int32_t pack(const LocalTensor<float>& target, const LocalTensor<float>& source,
                                   int32_t count) const {
        uint64_t kept = 0;
        AscendC::GatherMask(target, source, mask.ReinterpretCast<uint32_t>(), true, count,
                            AscendC::GatherMaskParams(1, 1, 8, 8), kept);
        return static_cast<int32_t>(kept);
    }

    // Counts up from `first`, in at least `count` places and at most 511 more.
    __aicore__ inline void count_to(const LocalTensor<int32_t>& target, int32_t count, int32_t first) const {
        vector_barrier();
        for (int32_t done = 0; done < count; done += kRampLength) {
            AscendC::Adds(target[done], ramp, first + done, kRampLength);
        }
    }

    // Fills `room` places, a multiple of 8, with `count` scores that lie `stride` apart and then hidden ones. It spoils
    // as many places after them.
    __aicore__ inline void sample(const LocalTensor<float>& target, int32_t room, const LocalTensor<float>& scores,
                                  int32_t count, int32_t stride) const {
        const LocalTensor<int32_t> offsets = target[room].ReinterpretCast<int32_t>();
        vector_barrier();
        AscendC::Muls(offsets, ramp, stride * static_cast<int32_t>(sizeof(float)), room);
        AscendC::Duplicate(target, kHiddenScore, room);
        vector_barrier();
        if (count > 0) AscendC::Gather(target, scores, offsets.ReinterpretCast<uint32_t>(), 0, count);
    }
};

// For the scalar unit to read a result of the vector pipe.
template <typename T>
__aicore__ inline T result_at(const LocalTensor<T>& results, int32_t index) {
    order_pipes<HardEvent::V_S>();
    const T result = results.GetValue(index);
    order_pipes<HardEvent::S_V>();
    return result;
}

}  // namespace aa
