// The kernel's arguments, and what its two kinds of core agree on.
#pragma once

#include "../common/indexer/arguments.h"
#include "int8_lightning_indexer_tiling.h"

namespace aa::int8_lightning_indexer {

constexpr int32_t kExponentBias = 127;
constexpr int32_t kMantissaBits = 23;

__aicore__ inline uint32_t bits_of_power_of_two(int32_t exponent) {
    return static_cast<uint32_t>(exponent + kExponentBias) << kMantissaBits;
}

struct Arguments {
    indexer::Arguments shared;
    GM_ADDR query_scale;
    GM_ADDR key_scale;
    const Int8LightningIndexerTiling& tiling;

    // The header, then the weights as the cube takes them: [bands][rows][kMaxHeadsPerGroup]. `piece` counts the
    // worker's pieces.
    __aicore__ inline GM_ADDR piece_weights(int64_t worker, int64_t piece) const {
        return shared.workspace + tiling.weights_offset +
               (worker * kRoundsAhead + piece % kRoundsAhead) * tiling.piece_bytes;
    }
};

// In a round in which either lane starts a piece, both vector cores tell the cube that the weights are stored.
struct WeightsSignal {
    static constexpr uint8_t kMode = 2;
    static constexpr uint16_t kFlag = CubeToVectorRing::kFlags;

    __aicore__ inline static void send() {
        // The flag counts, so the vector cores may be several rounds ahead.
        AscendC::CrossCoreSetFlag<kMode, PIPE_MTE3>(kFlag);
    }
    __aicore__ inline static void await() {
        // Only loads need to wait.
        AscendC::CrossCoreWaitFlag<kMode, PIPE_MTE2>(kFlag);
    }
};

}  // namespace aa::int8_lightning_indexer
