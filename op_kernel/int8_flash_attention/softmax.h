// Turns a step's int32 scores into int8 probabilities, a tile of lines at a time. Each step is taken against its own
// maxima, so it depends on no other; the accumulator brings the steps together.
#pragma once

#include "mask.h"
#include "scales.h"

namespace aa::attention {

class Softmax {
public:
    __aicore__ inline Softmax(const Arguments& arguments, Inbox& inbox, const Scratch& scratch)
        : arguments_(arguments),
          tiling_(arguments.tiling),
          problem_(tiling_.problem),
          scratch_(scratch),
          scales_(arguments, inbox),
          mask_(arguments, inbox),
          tile_floats_(tiling_.tile_lines * kKeyTile),
          tiles_(ub_tensor<float>(tiling_.memory.scores, kSlots * tile_floats_)),
          probabilities_(ub_tensor<int8_t>(tiling_.memory.probabilities, tile_floats_)),
          line_rows_(ub_tensor<float>(tiling_.memory.line_rows, kMaxLines)),
          lanes_(ub_tensor<float>(tiling_.memory.lanes, kFloatLanes)),
          totals_(Scratch::statistics_in(ub_tensor<float>(tiling_.memory.totals, kStatisticsFloats))) {
        if (!hides_later_keys()) return;
        for (int32_t line = 0; line < tiling_.block_lines; ++line) {
            const int32_t row = line / heads_per_group();
            line_rows_.SetValue(line, static_cast<float>(row));
        }
        count_up(lanes_.ReinterpretCast<int32_t>(), kFloatLanes);
        AscendC::Cast(lanes_, lanes_.ReinterpretCast<int32_t>(), AscendC::RoundMode::CAST_RINT, kFloatLanes);
    }

    __aicore__ inline void run(const Lane& lane, const Slot& slot, const StepResult& result) {
        const int32_t lines = arguments_.lines(lane.block());
        fetch(lane, slot, 0);
        if (lane.starts_piece()) scales_.load_for_block(lane.block());
        scales_.load_for_step(lane);
        for (int32_t line = 0; line < lines; line += tiling_.tile_lines) {
            fetch(lane, slot, line + tiling_.tile_lines);
            const LogitTile tile(tiles_[arrivals_.begin_use() * tile_floats_],
                                 smaller(tiling_.tile_lines, lines - line), lane.key_count(), scratch_.spread,
                                 scratch_.partial);
            make_logits(tile, lane, line);
            if (lane.pass() == 0) {
                exponentiate(tile, result.statistics.from_line(line));
                if (problem_.global_probs == 0) scale_to_own_maxima(tile, result.factors[line]);
            } else {
                scale_to_totals(tile, totals_.from_line(line));
            }
            if (arguments_.weighs_values(lane)) send(tile, slot.probabilities[line * kKeyTile]);
            arrivals_.end_use();
        }
        if (problem_.global_probs != 0) keep_totals(lane, result.statistics, lines);
    }

    __aicore__ inline void finish() {
        arrivals_.drain();
        departures_.drain();
    }

private:
    static constexpr float kLevels = 127.0F;

    __aicore__ inline int32_t heads_per_group() const { return static_cast<int32_t>(problem_.heads_per_group); }
    __aicore__ inline bool hides_later_keys() const {
        return problem_.window.after == 0 && tiling_.work.block_rows > 1;
    }

    __aicore__ inline void fetch(const Lane& lane, const Slot& slot, int32_t first_line) {
        const int32_t lines = smaller(tiling_.tile_lines, arguments_.lines(lane.block()) - first_line);
        if (lines <= 0) return;
        const LocalTensor<int32_t> tile = tiles_[arrivals_.begin_fill() * tile_floats_].ReinterpretCast<int32_t>();
        const AscendC::DataCopyParams one_group(lines, kFloatLanes / kFloatsPerBlock,
                                                (kKeyTile - kFloatLanes) / kFloatsPerBlock, 0);
        for (int32_t key = 0; key < lane.key_count(); key += kFloatLanes) {
            AscendC::DataCopy(tile[key * lines], slot.scores[first_line * kKeyTile + key], one_group);
        }
        arrivals_.end_fill();
    }

    __aicore__ inline void make_logits(const LogitTile& tile, const Lane& lane, int32_t first_line) {
        const Matrix& logits = tile.matrix;
        AscendC::Cast(logits.data, logits.data.ReinterpretCast<int32_t>(), AscendC::RoundMode::CAST_RINT, tile.count());
        if (problem_.key_scale.per_token != 0) logits.by_column<Op::kMul>(scales_.of_keys);
        if (problem_.query_scale.per_token != 0) {
            tile.by_line<Op::kMul>(scales_.of_queries[first_line]);
        } else if (problem_.key_scale.per_token == 0) {
            tile.scale(tiling_.logit_factor);
        }
        mask_.add(logits, lane, first_line);
        if (scales_.has_absent_keys) logits.by_column<Op::kAdd>(scales_.key_bias);
        if (hides_later_keys()) {
            const Block& block = lane.block();
            const int64_t end = block.request.visible_keys(block.first_row, problem_.window).end - lane.first_key();
            const int64_t least_end = end + first_line / heads_per_group();
            if (least_end < lane.key_count()) {
                tile.hide_later_keys(line_rows_[first_line], static_cast<int32_t>(end), static_cast<int32_t>(least_end),
                                     lanes_);
            }
        }
        tile.hide_from(lane.key_count());
    }

    __aicore__ inline static void exponentiate(const LogitTile& tile, const Statistics& statistics) {
        tile.find_maxima(statistics.maxima);
        // A line that sees nothing must give exp(-inf), not exp(-inf + inf).
        vector_barrier();
        AscendC::Maxs(statistics.maxima, statistics.maxima, -kLargestFloat, tile.matrix.rows);
        tile.by_line<Op::kSub>(statistics.maxima);
        tile.exponentiate();
        tile.find_sums(statistics.sums);
    }

    // Makes each line's largest probability, times its value scale, 127.
    __aicore__ inline void scale_to_own_maxima(const LogitTile& tile, const LocalTensor<float>& factors) const {
        const int32_t lines = tile.matrix.rows;
        if (problem_.value_scale.per_token == 0) {
            tile.scale(kLevels);
            AscendC::Duplicate(factors, problem_.value_scale.value / kLevels, lines);
            return;
        }
        tile.matrix.by_column<Op::kMul>(scales_.of_values);
        tile.find_maxima(factors);
        vector_barrier();
        AscendC::Muls(factors, factors, 1.0F / kLevels, lines);
        AscendC::Duplicate(scratch_.own_factors, 1.0F, lines);
        vector_barrier();
        AscendC::Maxs(factors, factors, kSmallestNormalFloat, lines);
        vector_barrier();
        AscendC::Div(scratch_.own_factors, scratch_.own_factors, factors, lines);
        tile.by_line<Op::kMul>(scratch_.own_factors);
    }

    // round(127 p) on the normalised p, with halves away from zero.
    __aicore__ inline void scale_to_totals(const LogitTile& tile, const Statistics& totals) const {
        tile.by_line<Op::kSub>(totals.maxima);
        tile.exponentiate();
        // A sum is at least 1, unless the line sees nothing.
        AscendC::Maxs(scratch_.own_factors, totals.sums, 1.0F, tile.matrix.rows);
        tile.by_line<Op::kDiv>(scratch_.own_factors);
        tile.scale(kLevels);
        vector_barrier();
        AscendC::Cast(tile.matrix.data, tile.matrix.data, AscendC::RoundMode::CAST_ROUND, tile.count());
    }

    // The first pass adds up the totals; the second hands them on as each step's statistics.
    __aicore__ inline void keep_totals(const Lane& lane, const Statistics& step, int32_t lines) const {
        if (lane.pass() == 1) {
            step.assign(totals_, lines);
        } else if (lane.tile() == 0) {
            totals_.assign(step, lines);
        } else {
            totals_.merge(step, lines, scratch_.own_factors, scratch_.other_factors);
        }
    }

    __aicore__ inline void send(const LogitTile& tile, const GlobalTensor<int8_t>& target) {
        // Each repeat of a narrowing cast writes behind what it reads, so it can run in place.
        const LocalTensor<half> halves = tile.matrix.data.ReinterpretCast<half>();
        vector_barrier();
        AscendC::Cast(halves, tile.matrix.data, AscendC::RoundMode::CAST_RINT, tile.count());
        vector_barrier();
        departures_.begin_fill();
        AscendC::Cast(probabilities_, halves, AscendC::RoundMode::CAST_RINT, tile.count());
        departures_.end_fill();

        const int32_t lines = tile.matrix.rows;
        const AscendC::DataCopyParams one_group(lines, kFloatLanes / kBlockBytes, 0,
                                                (kKeyTile - kFloatLanes) / kBlockBytes);
        departures_.begin_use();
        for (int32_t key = 0; key < tile.matrix.columns; key += kFloatLanes)
            AscendC::DataCopy(target[key], probabilities_[key * lines], one_group);
        departures_.end_use();
    }

    const Arguments& arguments_;
    const Int8FlashAttentionTiling& tiling_;
    const AttentionProblem& problem_;
    const Scratch& scratch_;
    Scales scales_;
    MaskAdder mask_;
    int32_t tile_floats_;
    LocalTensor<float> tiles_;
    LocalTensor<int8_t> probabilities_;
    LocalTensor<float> line_rows_;  // Each line's row within its block.
    LocalTensor<float> lanes_;
    Statistics totals_;
    IntoUb<kSlots> arrivals_{0};
    OutOfUb<1> departures_{0};
};

}  // namespace aa::attention
