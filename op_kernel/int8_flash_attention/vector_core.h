// A vector core: the softmax of one round, then the weighted values of the round before.
#pragma once

#include "accumulator.h"
#include "softmax.h"

namespace aa::attention {

class VectorCore {
public:
    __aicore__ inline explicit VectorCore(const Arguments& arguments)
        : arguments_(arguments),
          worker_(AscendC::GetBlockIdx()),
          shares_(share_out(arguments.requests())),
          inbox_(arguments.tiling),
          scratch_(arguments.tiling),
          softmax_(arguments, inbox_, scratch_),
          accumulator_(arguments, inbox_, scratch_, shares_, worker_) {}

    __aicore__ inline void run() {
        accumulator_.write_padding();
        run_rounds(*this, Rounds(arguments_.requests(), shares_, worker_ / kVectorsPerCube));
        accumulator_.merge_pieces();
        softmax_.finish();
        inbox_.finish();
    }

    __aicore__ inline void first_half(const Rounds& rounds, int32_t slot) {
        const Lane& lane = rounds.lanes[worker_ % kVectorsPerCube];
        Scores::await(slot);
        if (lane.active()) softmax_.run(lane, arguments_.slot(worker_, slot), scratch_.step(slot));
        // The hand-over also frees the slots read so far, so it must follow those reads even if nothing was sent.
        order_pipes<HardEvent::MTE2_MTE3>();
        Probabilities::post(slot);
    }

    __aicore__ inline void second_half(const Rounds& rounds, int32_t slot) {
        const Lane& lane = rounds.lanes[worker_ % kVectorsPerCube];
        Outputs::await(slot);
        if (arguments_.weighs_values(lane))
            accumulator_.add_step(lane, arguments_.slot(worker_, slot), scratch_.step(slot));
    }

private:
    const Arguments& arguments_;
    int64_t worker_;
    Shares shares_;
    Inbox inbox_;
    Scratch scratch_;
    Softmax softmax_;
    Accumulator accumulator_;
};

}  // namespace aa::attention
