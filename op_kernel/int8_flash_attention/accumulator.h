// A block's running result: takes in steps and other workers' pieces, and writes the outputs.
#pragma once

#include "vector_memory.h"

namespace aa::attention {

class Accumulator {
public:
    __aicore__ inline Accumulator(const Arguments& arguments, Inbox& inbox, const Scratch& scratch,
                                  const Shares& shares, int64_t worker)
        : arguments_(arguments),
          tiling_(arguments.tiling),
          problem_(tiling_.problem),
          inbox_(inbox),
          scratch_(scratch),
          shares_(shares),
          worker_(worker),
          tree_(shares, worker),
          state_(ub_tensor<float>(tiling_.memory.state, tiling_.state_floats)),
          statistics_(Scratch::statistics_in(state_)),
          width_(static_cast<int32_t>(problem_.head_dim)) {}

    __aicore__ inline void write_padding() {
        const auto heads = static_cast<int32_t>(problem_.heads_per_group);
        const RowCopy zeros{size_of(problem_.output), 1, heads * width_, 0,
                            static_cast<int32_t>(heads * tiling_.pitch * sizeof(float))};
        const RowCopy no_keys{sizeof(float), 1, heads, 0, kMaxLines * sizeof(float)};
        AscendC::Duplicate(state_[kStatisticsFloats], 0.0F, heads * tiling_.pitch);
        AscendC::Duplicate(state_, -kInfinity, heads);
        order_pipes<HardEvent::V_MTE3>();
        for (PaddingCursor padding(arguments_.requests(), worker_); padding.next();) {
            zeros.store(arguments_.out, padding.group * heads * width_,
                        state_[kStatisticsFloats].ReinterpretCast<uint8_t>());
            if (problem_.return_lse != 0)
                no_keys.store(arguments_.lse, padding.group * heads, state_.ReinterpretCast<uint8_t>());
        }
        order_pipes<HardEvent::MTE3_V>();
    }

    __aicore__ inline void add_step(const Lane& lane, const Slot& slot, const StepResult& step) {
        const Matrix sums = values(lane.block());
        const int32_t count = sums.rows * tiling_.pitch;
        const LocalTensor<int32_t> products = inbox_.bytes.ReinterpretCast<int32_t>();
        const bool is_first = problem_.global_probs != 0 ? lane.tile() == 0 : lane.starts_piece();
        const LocalTensor<float> arrived = is_first ? sums.data : inbox_.bytes.ReinterpretCast<float>();
        inbox_.open();
        AscendC::DataCopy(products, slot.outputs, count);
        inbox_.deliver();
        vector_barrier();
        AscendC::Cast(arrived, products, AscendC::RoundMode::CAST_RINT, count);
        if (is_first) statistics_.assign(step.statistics, sums.rows);
        if (problem_.global_probs != 0) {
            vector_barrier();
            if (!is_first) AscendC::Add(sums.data, sums.data, arrived, count);
        } else if (is_first) {
            scale_rows(sums, step.factors);
        } else {
            statistics_.merge(step.statistics, sums.rows, scratch_.own_factors, scratch_.other_factors);
            vector_barrier();
            AscendC::Mul(scratch_.other_factors, scratch_.other_factors, step.factors, sums.rows);
            add_weighted(sums, scratch_.own_factors, arrived, scratch_.other_factors, scratch_.spread);
        }
        if (lane.ends_piece()) hand_on(lane.block(), shares_.pieces(lane.block()) == 1);
        inbox_.release();
    }

    // Every worker takes part, with or without pieces.
    __aicore__ inline void merge_pieces() {
        for (int64_t distance = 1; tree_.has_level(distance); distance *= 2) {
            meet_vector_cores();
            for (const Block& block : tree_.blocks) {
                if (tree_.takes_in(block, distance)) merge_piece(block, distance);
            }
        }
    }

private:
    __aicore__ inline Matrix values(const Block& block) const {
        return {state_[kStatisticsFloats], arguments_.lines(block), tiling_.pitch, tiling_.pitch};
    }
    __aicore__ inline int32_t state_floats(const Block& block) const {
        return kStatisticsFloats + arguments_.lines(block) * tiling_.pitch;
    }
    __aicore__ inline GlobalTensor<float> saved(int64_t slot) const {
        return global_tensor<float>(arguments_.workspace + tiling_.partials_offset)[slot * tiling_.state_floats];
    }

    __aicore__ inline void scale_rows(const Matrix& matrix, const LocalTensor<float>& factors) const {
        spread_over_blocks(scratch_.spread, factors, matrix.rows);
        matrix.by_row<Op::kMul>(scratch_.spread);
    }

    __aicore__ inline void merge_piece(const Block& block, int64_t distance) {
        const LocalTensor<float> other = inbox_.bytes.ReinterpretCast<float>();
        inbox_.open();
        AscendC::DataCopy(state_, saved(tree_.own_slot(block)), state_floats(block));
        AscendC::DataCopy(other, saved(tree_.other_slot(distance)), state_floats(block));
        inbox_.deliver();
        statistics_.merge(Scratch::statistics_in(other), arguments_.lines(block), scratch_.own_factors,
                          scratch_.other_factors);
        add_weighted(values(block), scratch_.own_factors, other[kStatisticsFloats], scratch_.other_factors,
                     scratch_.spread);
        hand_on(block, tree_.completes(block, distance));
        inbox_.release();
    }

    // Uses the inbox, which the caller holds.
    __aicore__ inline void hand_on(const Block& block, bool complete) {
        if (complete) {
            write_outputs(block);
        } else {
            order_pipes<HardEvent::V_MTE3>();
            AscendC::DataCopy(saved(tree_.keep(block)), state_, state_floats(block));
        }
        order_pipes<HardEvent::MTE3_V>();
    }

    __aicore__ inline void write_outputs(const Block& block) {
        const Matrix sums = values(block);
        const int32_t lines = sums.rows;
        const LocalTensor<float>& factors = scratch_.own_factors;
        vector_barrier();
        if (problem_.global_probs != 0) {
            AscendC::Muls(sums.data, sums.data, tiling_.output_factor, lines * tiling_.pitch);
        } else {
            // A sum is at least 1, unless the line saw nothing and its values are 0.
            AscendC::Maxs(scratch_.other_factors, statistics_.sums, 1.0F, lines);
            AscendC::Duplicate(factors, 1.0F / problem_.output_scale, lines);
            vector_barrier();
            AscendC::Div(factors, factors, scratch_.other_factors, lines);
            scale_rows(sums, factors);
        }
        from_float(inbox_.bytes, sums.data, problem_.output, lines * tiling_.pitch);
        if (problem_.return_lse != 0) {
            AscendC::Ln(factors, statistics_.sums, lines);
            vector_barrier();
            AscendC::Add(factors, factors, statistics_.maxima, lines);
            spread_over_blocks(scratch_.spread, factors, lines);
        }
        order_pipes<HardEvent::V_MTE3>();

        const LineRuns runs = arguments_.line_runs(block);
        const int32_t size = size_of(problem_.output);
        const RowCopy outputs{size, runs.length, width_, runs.head_step * width_, tiling_.pitch * size};
        const RowCopy logarithms{sizeof(float), runs.length, 1, runs.head_step, kBlockBytes};
        for (int32_t run = 0; run < runs.count; ++run) {
            const int32_t line = run * runs.length;
            outputs.store(arguments_.out, runs.first_head(run) * width_, inbox_.bytes[line * outputs.ub_pitch_bytes]);
            if (problem_.return_lse == 0) continue;
            logarithms.store(arguments_.lse, runs.first_head(run),
                             scratch_.spread[line * kFloatsPerBlock].ReinterpretCast<uint8_t>());
        }
    }

    const Arguments& arguments_;
    const Int8FlashAttentionTiling& tiling_;
    const AttentionProblem& problem_;
    Inbox& inbox_;
    const Scratch& scratch_;
    Shares shares_;
    int64_t worker_;
    MergeTree tree_;
    LocalTensor<float> state_;  // The statistics, then [line][pitch] weighted values.
    Statistics statistics_;
    int32_t width_;
};

}  // namespace aa::attention
