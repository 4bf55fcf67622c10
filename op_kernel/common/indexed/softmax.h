// Gathers a step's keys, and a round later turns its tiles of fp32 scores into 16-bit probabilities.
#pragma once

#include "../flash/vector_memory.h"
#include "gather.h"

namespace aa::indexed {

template <typename Mover, bool kJoins>
class Softmax {
public:
    // The next scores come late, since the cube waits for their keys.
    static constexpr bool kRequestsAhead = false;

    __aicore__ inline Softmax(const Arguments& arguments, const Scratch& scratch)
        : arguments_(arguments),
          scratch_(scratch),
          gather_(arguments, scratch),
          bias_(ub_tensor<float>(arguments.tiling.memory.incoming_bias, arguments.tiling.core.step_keys)) {}

    __aicore__ inline void prepare(Lane& lane, int64_t round) {
        if (!gathers()) return;
        if (lane.active()) gather_.run(lane, round);
        Prepared::post(round);
    }

    __aicore__ inline void request_step(const Lane& lane, int64_t round) {
        if (kJoins && !gathers()) return;
        arrivals_.begin_fill();
        if (gathers()) {
            AscendC::DataCopy(bias_, arguments_.gathered_bias(lane.worker, round),
                              round_up(lane.key_count(), kFloatLanes));
        }
        if (has_masks()) {
            RowCopy{1, lane.block().rows, mask_bytes(), kMaskBytes, mask_bytes()}.load(masks(), arguments_.masks,
                                                                                       lane.tile() * mask_bytes());
        }
        arrivals_.end_fill();
    }
    __aicore__ inline void begin_step(const Lane& lane) {
        if (!kJoins || gathers()) arrivals_.begin_use();
        if (!gathers()) return;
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
        if (kJoins && lane.block().rows > 1) hide_other_rows_keys(tile, lane, first_line);
        if (has_masks()) hide_unlisted_keys(tile, first_line);
        tile.hide_from(lane.key_count());
        exponentiate(tile, result.statistics.from_line(first_line));
    }

    template <typename T>
    __aicore__ inline static void narrow(const LocalTensor<T>& target, const LogitTile& tile) {
        if constexpr (kJoins) vector_barrier();
        AscendC::Cast(target, tile.matrix.data, AscendC::RoundMode::CAST_RINT, tile.count());
    }

    __aicore__ inline void end_step(const Lane&, const StepResult&) {
        if (!kJoins || gathers()) arrivals_.end_use();
    }
    __aicore__ inline void finish() {
        gather_.finish();
        arrivals_.drain();
    }

private:
    __aicore__ inline bool gathers() const { return arguments_.plan.gathers; }
    __aicore__ inline bool has_masks() const { return !kJoins && arguments_.masks != nullptr; }
    __aicore__ inline int32_t mask_bytes() const { return arguments_.tiling.core.step_keys / 8; }
    __aicore__ inline Bytes masks() const {
        return ub_tensor<uint8_t>(arguments_.tiling.memory.masks,
                                  arguments_.tiling.core.work.block_rows * mask_bytes());
    }

    __aicore__ inline void hide_unlisted_keys(const LogitTile& tile, int32_t first_line) const {
        vector_barrier();
        for (int32_t line = 0; line < tile.matrix.rows; ++line) {
            tile.keep_only(line, masks()[(first_line + line) / arguments_.tiling.core.heads_per_group * mask_bytes()]);
        }
    }

    // A block's keys are those that any of its rows sees.
    __aicore__ inline void hide_other_rows_keys(const LogitTile& tile, const Lane& lane, int32_t first_line) const {
        const Block& block = lane.block();
        const Plan& plan = arguments_.plan;
        const int32_t heads = plan.tiling.heads_per_group;
        const int64_t first_key = block.request.visible_keys(block.first_row, plan.tiling.work.window).begin;
        for (int32_t line = 0; line < tile.matrix.rows;) {
            const int32_t row = (first_line + line) / heads;
            const int32_t lines = smaller((row + 1) * heads - first_line, tile.matrix.rows) - line;
            const Span seen = block.request.visible_keys(block.first_row + row, plan.tiling.work.window);
            const Span hidden[] = {{0, seen.begin - first_key},
                                   {seen.end - first_key, block.own_keys},
                                   {block.own_keys + block.visible_entries(row, *plan.joined), block.key_end}};
            for (const Span& span : hidden) {
                tile.hide(line, lines, static_cast<int32_t>(larger<int64_t>(span.begin - lane.first_key(), 0)),
                          static_cast<int32_t>(smaller<int64_t>(span.end - lane.first_key(), lane.key_count())));
            }
            line += lines;
        }
    }

    const Arguments& arguments_;
    const Scratch& scratch_;
    Gather<Mover, kJoins> gather_;
    LocalTensor<float> bias_;
    bool has_absent_keys_ = false;
    IntoUb<1> arrivals_{Ring::kFreeEventId};
};

}  // namespace aa::indexed
