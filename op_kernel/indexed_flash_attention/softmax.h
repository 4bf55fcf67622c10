// Gathers a step's keys, and a round later turns its tiles of fp32 scores into 16-bit probabilities.
#pragma once

#include "../common/flash/vector_memory.h"
#include "gather.h"

namespace aa::indexed {

class Softmax {
public:
    // The next scores come late, since the cube waits for their keys.
    static constexpr bool kRequestsAhead = false;

    __aicore__ inline Softmax(const Arguments& arguments, const Scratch&)
        : scale_(arguments.tiling.problem.scale),
          gather_(arguments),
          absent_{AbsentKeys(bias(arguments, 0)), AbsentKeys(bias(arguments, 1))} {}

    __aicore__ inline void prepare(const Lane& lane, int64_t round) {
        if (lane.active()) gather_.run(lane, round, absent_[round % kSlots]);
        GatheredKeys::post(round);
    }

    __aicore__ inline void request_step(const Lane&) const {}
    __aicore__ inline void begin_step(const Lane&, int64_t round) { round_ = round; }

    __aicore__ inline void make_probabilities(const LogitTile& tile, const Lane& lane, int32_t first_line,
                                              const StepResult& result) const {
        tile.scale(scale_);
        absent_[round_ % kSlots].hide(tile.matrix);
        tile.hide_from(lane.key_count());
        exponentiate(tile, result.statistics.from_line(first_line));
    }

    template <typename T>
    __aicore__ inline static void narrow(const LocalTensor<T>& target, const LogitTile& tile) {
        AscendC::Cast(target, tile.matrix.data, AscendC::RoundMode::CAST_RINT, tile.count());
    }

    __aicore__ inline void end_step(const Lane&, const StepResult&) const {}
    __aicore__ inline void finish() { gather_.finish(); }

private:
    __aicore__ inline static LocalTensor<float> bias(const Arguments& arguments, int32_t slot) {
        return ub_tensor<float>(arguments.tiling.memory.key_bias + slot * kKeyTile * sizeof(float), kKeyTile);
    }

    float scale_;
    Gather gather_;
    AbsentKeys absent_[kSlots];
    int64_t round_ = 0;
};

}  // namespace aa::indexed
