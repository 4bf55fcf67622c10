// A vector core: the softmax of one round, a tile of lines at a time, then the weighted values of the round before.
// Each step is taken against its own maxima, so it depends on no other; the accumulator brings the steps together.
#pragma once

#include "accumulator.h"

namespace aa::flash {

// Between the workspace's [line][key] and a LogitTile. A transfer takes one line or one group of keys, whichever is
// longer, since each waits its turn at L2. Steps count elements, and gaps blocks.
struct TileCopy {
    __aicore__ inline TileCopy(int32_t lines, int32_t keys, int32_t step_keys, int32_t size)
        : transfers(ceil_div(keys, kFloatLanes)),
          runs(lines),
          run_blocks(kFloatLanes * size / kBlockBytes),
          ub_step(lines * kFloatLanes),
          global_gap((step_keys - kFloatLanes) * size / kBlockBytes) {
        if (transfers <= lines) return;
        runs = transfers;
        transfers = lines;
        ub_step = kFloatLanes;
        ub_gap = (lines - 1) * run_blocks;
        global_step = step_keys;
        global_gap = 0;
    }

    int32_t transfers;
    int32_t runs;
    int32_t run_blocks;
    int32_t ub_step;
    int32_t ub_gap = 0;
    int32_t global_step = kFloatLanes;
    int32_t global_gap;
};

// `Softmax` turns tiles of scores into probabilities of type T, and `Ending` is the accumulator's.
template <typename T, typename Softmax, typename Ending>
class VectorCore {
public:
    template <typename Arguments>
    __aicore__ inline VectorCore(const Arguments& arguments, const Shares& shares)
        : plan_(arguments.plan),
          tiling_(plan_.tiling),
          worker_(AscendC::GetBlockIdx()),
          ring_(tiling_),
          scratch_(tiling_, ring_),
          probabilities_(ub_tensor<T>(tiling_.memory.probabilities, tiling_.tile_lines * tiling_.step_keys)),
          softmax_(arguments, scratch_),
          ending_(arguments, scratch_),
          accumulator_(plan_, scratch_, ending_, shares, worker_) {}

    // Of a kernel's runs, one writes the padding.
    __aicore__ inline void run(const Rounds& rounds, bool writes_padding = true) {
        writes_padding_ = writes_padding;
        if (!rounds.active()) accumulator_.write_padding();
        run_rounds(*this, rounds);
        accumulator_.merge_pieces();
        softmax_.finish();
        ring_.finish();
        departures_.drain();
    }

    __aicore__ inline void prepare(Rounds& rounds, int64_t round) {
        softmax_.prepare(rounds.lanes[worker_ % kVectorsPerCube], round);
    }

    __aicore__ inline void first_half(const Rounds& rounds, int64_t round, const Rounds* previous) {
        if (round == 0) use_the_first_wait(own(rounds));
        request_scores(own(rounds), round);
        if (own(rounds).active()) soften(own(rounds), round, previous);
        // The hand-over also frees the slots read so far, so it must follow those reads even if nothing was sent.
        order_pipes<HardEvent::MTE2_MTE3>();
        Probabilities::post(round);
    }

    __aicore__ inline void second_half(const Rounds& rounds, int64_t round, const Rounds& next) {
        const Lane& lane = own(rounds);
        request_outputs(lane, round);
        if (!plan_.accumulates(lane)) return;
        accumulator_.add_all_but_the_last_slice(lane, round);
        // The scalar unit runs only a few instructions ahead, so these loads would otherwise start too late.
        if (Softmax::kRequestsAhead && next.active()) request_scores(own(next), round + 2);
        accumulator_.add_the_last_slice(lane, round);
    }

private:
    __aicore__ inline const Lane& own(const Rounds& rounds) const { return rounds.lanes[worker_ % kVectorsPerCube]; }

    // While the cube makes the first scores.
    __aicore__ inline void use_the_first_wait(const Lane& lane) {
        if (writes_padding_) accumulator_.write_padding();
        if constexpr (!Ending::kDequantises) {
            if (lane.active()) ending_.load_sinks(lane.block().key_head);
        }
    }

    __aicore__ inline void request_outputs(const Lane& lane, int64_t round) {
        if (outputs_requested_ == round) return;
        outputs_requested_ = round;
        Outputs::await(round);
        if (plan_.accumulates(lane)) accumulator_.request_step(lane, round);
    }

    __aicore__ inline void request_scores(const Lane& lane, int64_t round) {
        if (scores_requested_ == round) return;
        scores_requested_ = round;
        Scores::await(round);
        if (!lane.active()) return;
        softmax_.request_step(lane, round);
        fetch(lane, plan_.slot(worker_, round), 0);
    }

    __aicore__ inline void soften(const Lane& lane, int64_t round, const Rounds* previous) {
        const Slot slot = plan_.slot(worker_, round);
        const int32_t lines = plan_.lines(lane.block());
        const StepResult result = scratch_.step(round);
        softmax_.begin_step(lane);
        for (int32_t line = 0; line < lines; line += tiling_.tile_lines) {
            fetch(lane, slot, line + tiling_.tile_lines);
            // After several tiles the cube has had the time for these, so waiting for them holds nothing up.
            const bool ends_a_long_step = line + tiling_.tile_lines >= lines && line > tiling_.tile_lines;
            if (Softmax::kRequestsAhead && ends_a_long_step && previous != nullptr)
                request_outputs(own(*previous), round - 1);
            const LogitTile tile(ring_.begin_use(), smaller(tiling_.tile_lines, lines - line), lane.key_count(),
                                 scratch_.spread, scratch_.partial);
            softmax_.make_probabilities(tile, lane, line, result);
            if constexpr (!Ending::kDequantises) {
                if (plan_.finishes_at_once(lane)) {
                    ending_.finish_lines(lane.block(), line, tile.matrix.rows, result.statistics.from_line(line));
                    tile.by_line<Op::kMul>(scratch_.last_factors);
                }
            }
            if (plan_.weighs_values(lane)) send(tile, global_tensor<T>(slot.probabilities)[line * tiling_.step_keys]);
            ring_.end_use();
        }
        softmax_.end_step(lane, result);
    }

    __aicore__ inline void fetch(const Lane& lane, const Slot& slot, int32_t first_line) {
        const int32_t lines = smaller(tiling_.tile_lines, plan_.lines(lane.block()) - first_line);
        if (lines <= 0) return;
        const LocalTensor<float> tile = ring_.begin_fill();
        const GlobalTensor<float> scores = global_tensor<float>(slot.scores)[first_line * tiling_.step_keys];
        const TileCopy copy(lines, lane.key_count(), tiling_.step_keys, sizeof(float));
        for (int32_t i = 0; i < copy.transfers; ++i) {
            AscendC::DataCopy(tile[i * copy.ub_step], scores[i * copy.global_step],
                              AscendC::DataCopyParams(copy.runs, copy.run_blocks, copy.global_gap, copy.ub_gap));
        }
        ring_.end_fill();
    }

    __aicore__ inline void send(const LogitTile& tile, const GlobalTensor<T>& target) {
        departures_.begin_fill();
        softmax_.narrow(probabilities_, tile);
        departures_.end_fill();

        const TileCopy copy(tile.matrix.rows, tile.matrix.columns, tiling_.step_keys, sizeof(T));
        departures_.begin_use();
        for (int32_t i = 0; i < copy.transfers; ++i) {
            AscendC::DataCopy(target[i * copy.global_step], probabilities_[i * copy.ub_step],
                              AscendC::DataCopyParams(copy.runs, copy.run_blocks, copy.ub_gap, copy.global_gap));
        }
        departures_.end_use();
    }

    const Plan& plan_;
    const CoreTiling& tiling_;
    int64_t worker_;
    int64_t scores_requested_ = -1;
    int64_t outputs_requested_ = -1;
    bool writes_padding_ = false;
    Ring ring_;
    Scratch scratch_;
    LocalTensor<T> probabilities_;
    OutOfUb<1> departures_{SumsBuffers::kFreeEventId};
    Softmax softmax_;
    Ending ending_;
    Accumulator<Ending> accumulator_;
};

}  // namespace aa::flash
