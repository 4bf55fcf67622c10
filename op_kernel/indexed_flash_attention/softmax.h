// Gathers a step's keys, and a round later turns its tiles of fp32 scores into 16-bit probabilities.
#pragma once

#include "../common/flash/vector_memory.h"
#include "gather.h"

namespace aa::indexed_flash_attention {

class Softmax {
public:
    // The next scores come late, since the cube waits for their keys.
    static constexpr bool kRequestsAhead = false;

    __aicore__ inline Softmax(const Arguments& arguments, const Scratch& scratch)
        : arguments_(arguments),
          scratch_(scratch),
          gather_(arguments),
          bias_(ub_tensor<float>(arguments.tiling.memory.incoming_bias, kKeyTile)) {}

    __aicore__ inline void prepare(const Lane& lane, int64_t round) {
        if (lane.active()) gather_.run(lane, round);
        Prepared::post(round);
    }

    __aicore__ inline void request_step(const Lane& lane, int64_t round) {
        arrivals_.begin_fill();
        AscendC::DataCopy(bias_, arguments_.gathered_bias(lane.worker, round), round_up(lane.key_count(), kFloatLanes));
        arrivals_.end_fill();
    }
    __aicore__ inline void begin_step(const Lane& lane) {
        arrivals_.begin_use();
        // The other worker's keys may be the absent ones, so only the bias itself can tell.
        LogitTile(bias_, 1, lane.key_count(), scratch_.spread, scratch_.partial).find_sums(scratch_.own_factors);
        order_pipes<HardEvent::V_S>();
        has_absent_keys_ = scratch_.own_factors.GetValue(0) < 0.0F;
        order_pipes<HardEvent::S_V>();
    }

    __aicore__ inline void make_probabilities(const LogitTile& tile, const Lane& lane, int32_t first_line,
                                              const StepResult& result) const {
        tile.scale(arguments_.tiling.problem.scale);
        if (has_absent_keys_) tile.matrix.by_column<Op::kAdd>(bias_);
        tile.hide_from(lane.key_count());
        exponentiate(tile, result.statistics.from_line(first_line));
    }

    template <typename T>
    __aicore__ inline static void narrow(const LocalTensor<T>& target, const LogitTile& tile) {
        AscendC::Cast(target, tile.matrix.data, AscendC::RoundMode::CAST_RINT, tile.count());
    }

    __aicore__ inline void end_step(const Lane&, const StepResult&) { arrivals_.end_use(); }
    __aicore__ inline void finish() {
        gather_.finish();
        arrivals_.drain();
    }

private:
    const Arguments& arguments_;
    const Scratch& scratch_;
    Gather gather_;
    LocalTensor<float> bias_;
    bool has_absent_keys_ = false;
    IntoUb<1> arrivals_{Ring::kFreeEventId};
};

}  // namespace aa::indexed_flash_attention
