// A vector core's scorer when the cube has summed the heads. Its scores are upper bounds, and each position carries
// what is needed to find the lower bound.
#pragma once

#include "../common/indexer/ring_reader.h"
#include "triage.h"

namespace aa::lightning_indexer {

template <typename Weight>
class BoundScorer : public RingReader {
public:
    __aicore__ inline explicit BoundScorer(const Estimates& estimates)
        : RingReader(estimates.arguments),
          estimates_(estimates),
          bounds_(ub_tensor<float>(estimates.arguments.tiling.scoring.scratch, kBoundFloats)[kKeyTile]),
          magnitudes_(bounds_[kMaxBlockRows * kKeyTile]),
          is_known_(magnitudes_[kMaxBlockRows * kKeyTile].ReinterpretCast<uint8_t>()) {}

    __aicore__ inline void begin_round() {}
    __aicore__ inline void start_piece(const Block& /*block*/) {}
    __aicore__ inline void finish() {}

    // The slot is [rows][lines][kKeyTile]. Each instruction serves all rows.
    __aicore__ inline void begin_step(const Lane& lane, int32_t width) {
        width_ = width;
        const int32_t count = lane.block().rows * kKeyTile;
        const AscendC::DataCopyParams lines(lane.block().rows, width / kFloatsPerBlock,
                                            (kWeightLines * kKeyTile - width) / kFloatsPerBlock,
                                            (kKeyTile - width) / kFloatsPerBlock);
        order_pipes<HardEvent::V_MTE2>();
        AscendC::DataCopy(bounds_, slot(), lines);
        AscendC::DataCopy(magnitudes_, slot()[kKeyTile], lines);
        order_pipes<HardEvent::MTE2_V>();
        AscendC::Adds(magnitudes_, magnitudes_, kLeastSum, count);
        vector_barrier();
        AscendC::Axpy(bounds_, magnitudes_, kRelativeError<Weight>, count);
        vector_barrier();
        const LocalTensor<uint32_t> bits = magnitudes_.ReinterpretCast<uint32_t>();
        AscendC::ShiftRight(bits, bits, kDroppedBits, count);
        AscendC::Compares(is_known_, bounds_, kLargestFloat, AscendC::CMPMODE::LT, count);
        vector_barrier();
        AscendC::ShiftLeft(bits, bits, kPositionBits, count);
    }

    // Returns the positions to offer with the bounds. A key whose products overflowed fp16 could have any score.
    __aicore__ inline LocalTensor<int32_t> bound_row(int32_t row, const LocalTensor<float>& scores,
                                                     const LocalTensor<int32_t>& positions) const {
        const LocalTensor<int32_t> tagged = magnitudes_[row * kKeyTile].ReinterpretCast<int32_t>();
        vector_barrier();
        AscendC::Add(tagged, tagged, positions, width_);
        AscendC::Select(scores, is_known_[row * kKeyTile / 8], bounds_[row * kKeyTile], kLargestFloat,
                        AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE, width_);
        return tagged;
    }

    __aicore__ inline Triage<Weight> output(const Sieve& sieve) const { return {estimates_, sieve}; }

private:
    const Estimates& estimates_;
    LocalTensor<float> bounds_;
    LocalTensor<float> magnitudes_;
    LocalTensor<uint8_t> is_known_;
    int32_t width_ = 0;
};

}  // namespace aa::lightning_indexer
