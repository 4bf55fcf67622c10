// The vector core's part in scoring: it hands the cube the weights, and scales the sums that come back.
#pragma once

#include "../common/indexer/ring_reader.h"
#include "key_scales.h"
#include "weights.h"

namespace aa::int8_lightning_indexer {

class Scorer : public indexer::RingReader {
public:
    __aicore__ inline Scorer(const Arguments& arguments, const Rounds& rounds)
        : RingReader(arguments.shared),
          tiling_(arguments.tiling),
          worker_(AscendC::GetBlockIdx()),
          ahead_(rounds),
          weights_(arguments),
          key_scales_(arguments, ahead_.lanes[worker_ % kVectorsPerCube]),
          sums_(ub_tensor<float>(tiling_.memory.sums, tiling_.indexer.work.block_rows * kKeyTile)) {
        for (int32_t round = 1; round < kRoundsAhead; ++round) begin_round();
        key_scales_.fetch();
    }

    // Prepares the weights of one more round.
    __aicore__ inline void begin_round() {
        const Lane& lane = ahead_.lanes[worker_ % kVectorsPerCube];
        if (lane.active() && lane.starts_piece()) {
            weights_.prepare(lane.block(), worker_, prepared_, bands_[prepared_ % kRoundsAhead]);
            ++prepared_;
        }
        if (indexer::starts_any_piece(ahead_)) WeightsSignal::send();
        ahead_.advance();
    }

    __aicore__ inline void start_piece(const Block& /*block*/) { ++piece_; }

    // The slot is [rows][bands][kKeyTile]. Only first bands are loaded here.
    __aicore__ inline void begin_step(const Lane& lane, int32_t width) {
        width_ = width;
        load_sums(0, lane.block().rows, 0);
        scales_ = key_scales_.take_and_fetch(width);
    }

    __aicore__ inline void score_row(int32_t row, const LocalTensor<float>& scores) {
        const Bands& bands = bands_[piece_ % kRoundsAhead][row];
        vector_barrier();
        AscendC::Muls(scores, sums_[row * kKeyTile], bands.units[0], width_);
        for (int32_t band = 1; band < bands.count; ++band) {
            load_sums(row, 1, band);
            AscendC::Axpy(scores, sums_[row * kKeyTile], bands.units[band], width_);
        }
        vector_barrier();
        AscendC::Mul(scores, scores, scales_, width_);
    }

    __aicore__ inline void finish() { key_scales_.finish(); }

private:
    __aicore__ inline void load_sums(int32_t first_row, int32_t rows, int32_t band) const {
        const int32_t row_floats = tiling_.bands * kKeyTile;
        const AscendC::DataCopyParams params(rows, width_ / kFloatsPerBlock, (row_floats - width_) / kFloatsPerBlock,
                                             (kKeyTile - width_) / kFloatsPerBlock);
        order_pipes<HardEvent::V_MTE2>();
        AscendC::DataCopy(sums_[first_row * kKeyTile], slot()[first_row * row_floats + band * kKeyTile], params);
        order_pipes<HardEvent::MTE2_V>();
    }

    const Int8LightningIndexerTiling& tiling_;
    int64_t worker_;
    Rounds ahead_;
    Weights weights_;
    KeyScales key_scales_;
    LocalTensor<float> sums_;
    LocalTensor<float> scales_;
    int32_t width_ = 0;
    int64_t prepared_ = 0;
    int64_t piece_ = -1;
    Bands bands_[kRoundsAhead][indexer::kMaxBlockRows] = {};
};

}  // namespace aa::int8_lightning_indexer
