// Turns tiles of scores into fp16 probabilities, which carry the values' scales.
#pragma once

#include "mask.h"
#include "scales.h"

namespace aa::int8_flash_attention {

class Softmax {
public:
    static constexpr bool kRequestsAhead = true;

    __aicore__ inline Softmax(const Arguments& arguments, const Scratch& scratch)
        : plan_(arguments.plan),
          tiling_(arguments.tiling),
          problem_(tiling_.problem),
          scratch_(scratch),
          inbox_(tiling_),
          float_queries_(arguments, scratch),
          gather_(arguments),
          scales_(arguments, scratch, inbox_),
          mask_(arguments, inbox_),
          line_rows_(ub_tensor<float>(tiling_.memory.line_rows, kMaxLines)),
          lanes_(ub_tensor<float>(tiling_.memory.lanes, kFloatLanes)),
          totals_(Scratch::statistics_in(ub_tensor<float>(tiling_.memory.totals, kStatisticsFloats))) {
        if (AscendC::GetBlockIdx() % kVectorsPerCube == 0)
            write_identity(arguments.identity(AscendC::GetBlockIdx() / kVectorsPerCube));
        if (!hides_later_keys()) return;
        for (int32_t line = 0; line < tiling_.core.block_lines; ++line) {
            const int32_t row = line / heads_per_group();
            line_rows_.SetValue(line, static_cast<float>(row));
        }
        count_up(lanes_.ReinterpretCast<int32_t>(), kFloatLanes);
        AscendC::Cast(lanes_, lanes_.ReinterpretCast<int32_t>(), AscendC::RoundMode::CAST_RINT, kFloatLanes);
    }

    __aicore__ inline void prepare(const Lane& lane, int64_t round) {
        if (problem_.float_scores == 0 && !plan_.gathers) return;
        if (plan_.gathers && lane.active()) gather_.run(lane, round);
        if (problem_.float_scores != 0 && lane.active() && lane.starts_piece()) float_queries_.prepare(lane);
        Prepared::post(round);
    }

    __aicore__ inline void request_step(const Lane& lane, int64_t round) { scales_.request(lane, round, gather_); }
    __aicore__ inline void begin_step(const Lane& lane) {
        scales_.receive(lane, float_queries_);
        // No line may depend on the scale of a key that it cannot see.
        const bool hides_keys = problem_.mask.element != Element::kAbsent || scales_.absent.any() ||
                                (hides_later_keys() && first_end(lane) < lane.key_count());
        lines_share_a_factor_ = problem_.value_scale.per_token != 0 && !hides_keys && scales_.values_are_alike();
        if (lines_share_a_factor_) {
            AscendC::Muls(scales_.of_values, scales_.of_values, kLargestWeight / scales_.values_total(), kKeyTile);
        }
    }

    __aicore__ inline void make_probabilities(const LogitTile& tile, const Lane& lane, int32_t first_line,
                                              const StepResult& result) {
        make_logits(tile, lane, first_line);
        if (lane.pass() == 0) {
            exponentiate(tile, result.statistics.from_line(first_line));
            if (problem_.global_probs == 0) fold_in_value_scales(tile, result.factors[first_line]);
        } else {
            scale_to_totals(tile, totals_.from_line(first_line));
        }
    }

    __aicore__ inline static void narrow(const LocalTensor<half>& target, const LogitTile& tile) {
        vector_barrier();
        AscendC::Cast(target, tile.matrix.data, AscendC::RoundMode::CAST_RINT, tile.count());
    }

    __aicore__ inline void end_step(const Lane& lane, const StepResult& result) const {
        if (problem_.global_probs != 0) keep_totals(lane, result);
    }

    __aicore__ inline void finish() {
        inbox_.finish();
        gather_.finish();
    }

private:
    static constexpr float kLevels = 127.0F;
    static constexpr float kLargestWeight = 32768.0F;

    __aicore__ inline int32_t heads_per_group() const { return static_cast<int32_t>(problem_.heads_per_group); }
    __aicore__ inline bool hides_later_keys() const {
        return problem_.window.after == 0 && tiling_.core.work.block_rows > 1;
    }

    // Where the keys of the block's first row end, counted from the step's first key.
    __aicore__ inline int64_t first_end(const Lane& lane) const {
        return lane.block().request.visible_keys(lane.block().first_row, problem_.window).end - lane.first_key();
    }

    // For the cube's widening. It is first read after this core's first hand-over.
    __aicore__ inline void write_identity(GM_ADDR identity) const {
        const LocalTensor<int8_t> matrix = inbox_.bytes.ReinterpretCast<int8_t>();
        AscendC::Duplicate(matrix.ReinterpretCast<int32_t>(), 0, kIdentityBytes / sizeof(int32_t));
        order_pipes<HardEvent::V_S>();
        for (int32_t i = 0; i < kIdentitySide; ++i) matrix.SetValue(i * kIdentitySide + i, int8_t{1});
        order_pipes<HardEvent::S_MTE3>();
        AscendC::DataCopy(global_tensor<int8_t>(identity), matrix, kIdentityBytes);
    }

    __aicore__ inline void make_logits(const LogitTile& tile, const Lane& lane, int32_t first_line) {
        const Matrix& logits = tile.matrix;
        if (problem_.float_scores == 0) {
            AscendC::Cast(logits.data, logits.data.ReinterpretCast<int32_t>(), AscendC::RoundMode::CAST_RINT,
                          tile.count());
        }
        if (problem_.key_scale.per_token != 0) logits.by_column<Op::kMul>(scales_.of_keys);
        if (scales_.has_line_factors()) {
            tile.by_line<Op::kMul>(scales_.of_queries[first_line]);
        } else if (problem_.key_scale.per_token == 0) {
            tile.scale(tiling_.logit_factor);
        }
        mask_.add(logits, lane, first_line);
        scales_.absent.hide(logits);
        if (hides_later_keys()) {
            const int64_t end = first_end(lane);
            const int64_t least_end = end + first_line / heads_per_group();
            if (least_end < lane.key_count()) {
                tile.hide_later_keys(line_rows_[first_line], static_cast<int32_t>(end), static_cast<int32_t>(least_end),
                                     lanes_);
            }
        }
        tile.hide_from(lane.key_count());
        scales_.spoil_lines(logits);
    }

    // The weights must suit fp16. If the step's scales do not see to that, each line's largest weight does.
    __aicore__ inline void fold_in_value_scales(const LogitTile& tile, const LocalTensor<float>& factors) const {
        const int32_t lines = tile.matrix.rows;
        if (problem_.value_scale.per_token == 0) {
            AscendC::Duplicate(factors, problem_.value_scale.value, lines);
            return;
        }
        tile.matrix.by_column<Op::kMul>(scales_.of_values);
        if (lines_share_a_factor_) {
            AscendC::Duplicate(factors, scales_.values_total() / kLargestWeight, lines);
            return;
        }
        tile.find_maxima(factors, kLargestWeight * kSmallestNormalFloat);
        AscendC::Duplicate(scratch_.own_factors, kLargestWeight, lines);
        vector_barrier();
        AscendC::Div(scratch_.own_factors, scratch_.own_factors, factors, lines);
        tile.by_line<Op::kMul>(scratch_.own_factors);
        AscendC::Muls(factors, factors, 1.0F / kLargestWeight, lines);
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

    // The first pass adds up the totals. The second hands them on so that its steps add up with weights of 1.
    __aicore__ inline void keep_totals(const Lane& lane, const StepResult& step) const {
        const int32_t lines = plan_.lines(lane.block());
        if (lane.pass() == 1) {
            step.statistics.assign(totals_, lines);
            vector_barrier();
            AscendC::Duplicate(step.factors, 1.0F, lines);
            if (lane.tile() > 0) AscendC::Duplicate(step.statistics.sums, 0.0F, lines);
        } else if (lane.tile() == 0) {
            totals_.assign(step.statistics, lines);
        } else {
            totals_.merge(step.statistics, lines, scratch_.own_factors, scratch_.other_factors);
        }
    }

    const Plan& plan_;
    const Int8FlashAttentionTiling& tiling_;
    const AttentionProblem& problem_;
    const Scratch& scratch_;
    Inbox inbox_;
    FloatQueries float_queries_;
    Gather gather_;
    Scales scales_;
    MaskAdder mask_;
    LocalTensor<float> line_rows_;  // Each line's row within its block.
    LocalTensor<float> lanes_;
    Statistics totals_;
    bool lines_share_a_factor_ = false;
};

}  // namespace aa::int8_flash_attention
