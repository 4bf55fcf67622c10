// A block's running result: takes in steps and other workers' pieces, and writes the outputs. The weighted values
// stay in UB if they are one slice; otherwise each slice waits in the workspace.
#pragma once

#include "../merge_tree.h"
#include "../padding.h"
#include "vector_memory.h"

namespace aa::flash {

// `Ending` writes an operator's statistics, and sets Scratch::last_factors. One that dequantises has a factor for each
// step and line too, and may scale the outputs' channels.
template <typename Ending>
class Accumulator {
public:
    __aicore__ inline Accumulator(const Plan& plan, const Scratch& scratch, Ending& ending, const Shares& shares,
                                  int64_t worker)
        : plan_(plan),
          tiling_(plan.tiling),
          ring_(scratch.ring),
          scratch_(scratch),
          ending_(ending),
          shares_(shares),
          worker_(worker),
          tree_(shares, worker),
          slice_floats_(tiling_.slice_lines * tiling_.pitch),
          sums_(tiling_),
          statistics_(Scratch::statistics_in(ub_tensor<float>(tiling_.memory.statistics, kStatisticsFloats))) {}

    __aicore__ inline void write_padding() {
        const int32_t heads = tiling_.heads_per_group;
        const LocalTensor<float> zeros = sums_.current();
        AscendC::Duplicate(zeros, 0.0F, slice_floats_);
        AscendC::Duplicate(statistics_.maxima, Ending::kStatisticOfNoKeys, heads);
        order_pipes<HardEvent::V_MTE3>();
        for (PaddingCursor padding(plan_.requests(), worker_); padding.next();) {
            for (int32_t head = 0; head < heads; head += tiling_.slice_lines) {
                store_flat(plan_.out, (padding.group * heads + head) * tiling_.width, zeros.ReinterpretCast<uint8_t>(),
                           smaller(tiling_.slice_lines, heads - head) * tiling_.width, size_of(tiling_.output));
            }
            ending_.write_padding(padding.group, statistics_.maxima);
        }
        order_pipes<HardEvent::MTE3_V>();
    }

    __aicore__ inline void request_step(const Lane& lane, int64_t round) {
        if (past_of(lane) == Past::kInWorkspace) order_pipes<HardEvent::MTE3_MTE2>();
        request(lane.block(), 0, past_of(lane), addend_of(round));
    }

    // The last slice leaves the ring's other slot alone.
    __aicore__ inline void add_all_but_the_last_slice(const Lane& lane, int64_t round) {
        const Block& block = lane.block();
        const int32_t lines = plan_.lines(block);
        const StepResult step = scratch_.step(round);
        const Past past = past_of(lane);
        if (past == Past::kNone) {
            statistics_.assign(step.statistics, lines);
            AscendC::Duplicate(scratch_.other_factors, 1.0F, lines);
        } else {
            statistics_.merge(step.statistics, lines, scratch_.own_factors, scratch_.other_factors);
        }
        if constexpr (Ending::kDequantises) {
            vector_barrier();
            AscendC::Mul(scratch_.other_factors, scratch_.other_factors, step.factors, lines);
        }
        take_in_all_but_the_last(intake_of(lane, round));
    }
    __aicore__ inline void add_the_last_slice(const Lane& lane, int64_t round) {
        take_in_the_last(intake_of(lane, round));
    }

    // Every worker takes part, with or without pieces.
    __aicore__ inline void merge_pieces() {
        for (int64_t distance = 1; tree_.has_level(distance); distance *= 2) {
            meet_vector_cores();
            for (const Block& block : tree_.blocks) {
                if (tree_.takes_in(block, distance)) merge_piece(block, distance);
            }
        }
        sums_.finish();
    }

private:
    enum class Past : uint8_t { kNone, kInUb, kInWorkspace };
    enum class Future : uint8_t { kNextStep, kMerge, kOutput };
    // values = values * own_factors + addend * other_factors.
    struct Intake {
        const Block& block;
        Past past;
        GlobalTensor<float> addend;
        Future future;
    };

    __aicore__ inline Intake intake_of(const Lane& lane, int64_t round) const {
        Future future = lane.ends_piece() ? Future::kMerge : Future::kNextStep;
        if (lane.ends_piece() && shares_.pieces(lane.block()) == 1) future = Future::kOutput;
        return {lane.block(), past_of(lane), addend_of(round), future};
    }

    __aicore__ inline Past past_of(const Lane& lane) const {
        if (lane.starts_piece() || lane.tile() == 0) return Past::kNone;
        return plan_.lines(lane.block()) > tiling_.slice_lines ? Past::kInWorkspace : Past::kInUb;
    }
    __aicore__ inline GlobalTensor<float> addend_of(int64_t round) const {
        return global_tensor<float>(plan_.slot(worker_, round).outputs);
    }

    // The statistics, then [line][pitch] weighted values.
    __aicore__ inline GlobalTensor<float> partial(int64_t slot) const {
        return global_tensor<float>(plan_.workspace + tiling_.partials_offset)[slot * tiling_.partial_floats];
    }
    __aicore__ inline GlobalTensor<float> own_values(const Block& block, int32_t line) const {
        return partial(tree_.own_slot(block))[kStatisticsFloats + line * tiling_.pitch];
    }
    __aicore__ inline int32_t lines_from(const Block& block, int32_t line) const {
        return smaller(tiling_.slice_lines, plan_.lines(block) - line);
    }

    __aicore__ inline void request(const Block& block, int32_t line, Past past, const GlobalTensor<float>& addend) {
        const int32_t count = lines_from(block, line) * tiling_.pitch;
        const LocalTensor<float> both = ring_.begin_fill();
        AscendC::DataCopy(both, addend[line * tiling_.pitch], count);
        if (past == Past::kInWorkspace) AscendC::DataCopy(both[slice_floats_], own_values(block, line), count);
        ring_.end_fill();
    }

    __aicore__ inline void merge_piece(const Block& block, int64_t distance) {
        const int32_t lines = plan_.lines(block);
        const GlobalTensor<float> other = partial(tree_.input_slot(block, distance, 1));
        const GlobalTensor<float> addend = other[kStatisticsFloats];
        const LocalTensor<float> both = ring_.begin_fill();
        AscendC::DataCopy(both, partial(tree_.own_slot(block)), kStatisticsFloats);
        AscendC::DataCopy(both[kStatisticsFloats], other, kStatisticsFloats);
        ring_.end_fill();
        ring_.begin_use();
        statistics_.assign(Scratch::statistics_in(both), lines);
        statistics_.merge(Scratch::statistics_in(both[kStatisticsFloats]), lines, scratch_.own_factors,
                          scratch_.other_factors);
        ring_.end_use();
        request(block, 0, Past::kInWorkspace, addend);
        const Intake intake{block, Past::kInWorkspace, addend,
                            tree_.completes(block, distance) ? Future::kOutput : Future::kMerge};
        take_in_all_but_the_last(intake);
        take_in_the_last(intake);
    }

    // The first slice has been requested.
    __aicore__ inline void take_in_all_but_the_last(const Intake& intake) {
        if (intake.future == Future::kOutput) finish_lines(intake.block, intake.past);
        for (int32_t next = tiling_.slice_lines; next < plan_.lines(intake.block); next += tiling_.slice_lines) {
            request(intake.block, next, intake.past, intake.addend);
            take_in(intake, next - tiling_.slice_lines);
        }
    }

    __aicore__ inline void take_in_the_last(const Intake& intake) {
        take_in(intake, (plan_.lines(intake.block) - 1) / tiling_.slice_lines * tiling_.slice_lines);
        if (intake.future != Future::kMerge) return;
        AscendC::DataCopy(partial(tree_.keep(intake.block)), statistics_.maxima, kStatisticsFloats);
        order_pipes<HardEvent::MTE3_V>();
    }

    __aicore__ inline void take_in(const Intake& intake, int32_t line) {
        const Block& block = intake.block;
        const Matrix sums{sums_.current(), lines_from(block, line), tiling_.pitch, tiling_.pitch};
        const LocalTensor<float> arrived = ring_.begin_use();
        if (intake.past == Past::kNone) {
            scale_into(sums, arrived, scratch_.other_factors[line]);
        } else {
            scale_into(sums, intake.past == Past::kInUb ? sums.data : arrived[slice_floats_],
                       scratch_.own_factors[line]);
            add_scaled(sums, arrived, scratch_.other_factors[line]);
        }
        if (intake.future == Future::kOutput) convert(sums, line, arrived);
        ring_.end_use();
        if (intake.future == Future::kNextStep && plan_.lines(block) <= tiling_.slice_lines) return;
        order_pipes<HardEvent::V_MTE3>();
        if (intake.future == Future::kOutput) {
            write_outputs(block, line, sums);
        } else {
            AscendC::DataCopy(own_values(block, line), sums.data, sums.rows * tiling_.pitch);
        }
        sums_.rotate();
    }

    // Whole numbers must be summed before they are scaled; for the others that pass can be saved.
    __aicore__ inline void finish_lines(const Block& block, Past past) {
        ending_.finish_lines(block, statistics_);
        if constexpr (!Ending::kDequantises) {
            const int32_t lines = plan_.lines(block);
            vector_barrier();
            AscendC::Mul(scratch_.other_factors, scratch_.other_factors, scratch_.last_factors, lines);
            if (past != Past::kNone)
                AscendC::Mul(scratch_.own_factors, scratch_.own_factors, scratch_.last_factors, lines);
        }
    }

    __aicore__ inline void scale_into(const Matrix& sums, const LocalTensor<float>& source,
                                      const LocalTensor<float>& factors) const {
        spread_over_blocks(scratch_.spread, factors, sums.rows);
        vector_barrier();
        for (int32_t i = 0; i < sums.groups(); ++i) {
            AscendC::Mul(sums.group(i), source[i * kFloatLanes], scratch_.spread, sums.lanes(i), sums.rows,
                         sums.strides(0, 1));
        }
    }

    __aicore__ inline void add_scaled(const Matrix& sums, const LocalTensor<float>& source,
                                      const LocalTensor<float>& factors) const {
        spread_over_blocks(scratch_.spread, factors, sums.rows);
        vector_barrier();
        for (int32_t i = 0; i < sums.groups(); ++i) {
            AscendC::MulAddDst(sums.group(i), source[i * kFloatLanes], scratch_.spread, sums.lanes(i), sums.rows,
                               sums.strides(0, 1));
        }
    }

    // Leaves the outputs where the sums were. Spoils `spare`.
    __aicore__ inline void convert(const Matrix& sums, int32_t first_line, const LocalTensor<float>& spare) const {
        if constexpr (Ending::kDequantises) {
            const Matrix outputs{spare, sums.rows, sums.columns, sums.row_step};
            scale_into(outputs, sums.data, scratch_.last_factors[first_line]);
            ending_.scale_channels(outputs);
        }
        from_float(sums.data.ReinterpretCast<uint8_t>(), Ending::kDequantises ? spare : sums.data, tiling_.output,
                   sums.rows * tiling_.pitch);
    }

    __aicore__ inline void write_outputs(const Block& block, int32_t first_line, const Matrix& sums) const {
        const Bytes converted = sums.data.ReinterpretCast<uint8_t>();
        const LineRuns runs = plan_.line_runs(block);
        const int32_t size = size_of(tiling_.output);
        for (int32_t done = 0; done < sums.rows;) {
            const int32_t line = first_line + done;
            const int32_t count = smaller(runs.length - line % runs.length, sums.rows - done);
            const RowCopy rows{size, count, tiling_.width, runs.head_step * tiling_.width, tiling_.pitch * size};
            rows.store(plan_.out, runs.head_of(line) * tiling_.width, converted[done * rows.ub_pitch_bytes]);
            done += count;
        }
    }

    const Plan& plan_;
    const CoreTiling& tiling_;
    Ring& ring_;
    const Scratch& scratch_;
    Ending& ending_;
    Shares shares_;
    int64_t worker_;
    MergeTree tree_;
    int32_t slice_floats_;
    SumsBuffers sums_;
    Statistics statistics_;
};

}  // namespace aa::flash
