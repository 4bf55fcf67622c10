// A vector core's UB. Every task loads into an arrival and stores from a departure, so tasks of any kind overlap.
#pragma once

#include "../common/cube_buffers.h"
#include "arguments.h"

namespace aa::aa_compressor {

struct VectorMemory {
    // Operands that lie this far out of step are read from different banks.
    static constexpr int32_t kPartFloats = kTermFloats + kFloatLanes;

    template <uint32_t kStart, int32_t kSlots, uint32_t kFloats>
    using Floats = Buffers<AscendC::TPosition::VECCALC, float, kStart, kSlots, kFloats>;

    using Arrivals = Floats<0, 2, 3 * kPartFloats>;
    using Departures = Floats<Arrivals::kEnd, 2, 2 * kTermFloats>;
    using Constants = Floats<Departures::kEnd, 4, kMaxEntryWidth>;
    static_assert(Constants::kEnd <= Chip::kUbBytes);

    __aicore__ inline LocalTensor<float> begin_load() { return Arrivals::at(arrivals_.begin_fill()); }

    // Returns the departure.
    __aicore__ inline LocalTensor<float> begin_compute() {
        arrivals_.end_fill();
        arrivals_.begin_use();
        return Departures::at(departures_.begin_fill());
    }

    __aicore__ inline void begin_store() {
        arrivals_.end_use();
        departures_.end_fill();
        departures_.begin_use();
    }

    __aicore__ inline void end_store() {
        // The next task but one may now overwrite the departure.
        departures_.end_use();
    }

    __aicore__ inline void drain() {
        arrivals_.drain();
        departures_.drain();
    }

private:
    IntoUb<Arrivals::kCount> arrivals_{0};
    OutOfUb<Departures::kCount> departures_{0};
};

enum class Fold : uint8_t { kSum, kMax };

// Combines `rows` rows of `width` floats into the first.
template <Fold kFold>
__aicore__ inline void fold_rows(const LocalTensor<float>& data, int32_t rows, int32_t width) {
    while (rows > 1) {
        const int32_t folded = rows / 2;
        rows -= folded;
        vector_barrier();
        if constexpr (kFold == Fold::kSum) AscendC::Add(data, data, data[rows * width], folded * width);
        if constexpr (kFold == Fold::kMax) AscendC::Max(data, data, data[rows * width], folded * width);
    }
}

}  // namespace aa::aa_compressor
