// A block's running result: takes in steps and other workers' pieces, and writes the outputs. The weighted values
// stay in UB if they are one slice; otherwise each slice waits in the workspace.
#pragma once

#include "../merge_tree.h"
#include "../padding.h"
#include "piece_weights.h"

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
          tree_(shares, worker, static_cast<int32_t>(shares.max_pieces)),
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
        if (leaves_outputs(lane)) return;
        if (past_of(lane) == Past::kInWorkspace) order_pipes<HardEvent::MTE3_MTE2>();
        request(intake_of(lane, round), 0);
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
        if (leaves_outputs(lane)) return;
        const Intake intake = intake_of(lane, round);
        if (intake.future == Future::kOutput) finish_lines(block, past);
        for (int32_t next = tiling_.slice_lines; next < lines; next += tiling_.slice_lines) {
            request(intake, next);
            take_in(intake, next - tiling_.slice_lines);
        }
    }
    __aicore__ inline void add_the_last_slice(const Lane& lane, int64_t round) {
        if (leaves_outputs(lane)) {
            left_in_round_ = round;
            return;
        }
        const Intake intake = intake_of(lane, round);
        take_in(intake, (plan_.lines(intake.block) - 1) / tiling_.slice_lines * tiling_.slice_lines);
        if (intake.future != Future::kMerge) return;
        AscendC::DataCopy(partial(tree_.keep(intake.block)), statistics_.maxima, kStatisticsFloats);
        order_pipes<HardEvent::MTE3_V>();
    }

    // Every worker takes part, with or without pieces.
    __aicore__ inline void merge_pieces() {
        if (tree_.has_level(1)) {
            meet_vector_cores();
            for (const Block& block : tree_.blocks) {
                if (block.rows > 0) merge_own_lines(block);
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
        GlobalTensor<float> values;  // If they are in the workspace.
        GlobalTensor<float> addend;
        Future future;
    };

    __aicore__ inline Intake intake_of(const Lane& lane, int64_t round) const {
        Future future = lane.ends_piece() ? Future::kMerge : Future::kNextStep;
        if (lane.ends_piece() && shares_.pieces(lane.block()) == 1) future = Future::kOutput;
        const GlobalTensor<float> values =
            left_in_round_ + 1 == round ? addend_of(left_in_round_) : own_values(lane.block(), 0);
        return {lane.block(), past_of(lane), values, addend_of(round), future};
    }

    // A first step's outputs would only be copied from one place in the workspace to another.
    __aicore__ inline bool leaves_outputs(const Lane& lane) const {
        return !Ending::kDequantises && tiling_.output_slots > kSlots && lane.starts_piece() && !lane.ends_piece() &&
               plan_.lines(lane.block()) > tiling_.slice_lines;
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

    __aicore__ inline void request(const Intake& intake, int32_t line) {
        const int32_t count = lines_from(intake.block, line) * tiling_.pitch;
        const LocalTensor<float> both = ring_.begin_fill();
        AscendC::DataCopy(both, intake.addend[line * tiling_.pitch], count);
        if (intake.past == Past::kInWorkspace) {
            AscendC::DataCopy(both[slice_floats_], intake.values[line * tiling_.pitch], count);
        }
        ring_.end_fill();
    }

    // The workers that hold a block's pieces share out its lines, and each adds up all pieces of its own.
    __aicore__ inline void merge_own_lines(const Block& block) {
        const auto pieces = static_cast<int32_t>(shares_.pieces(block));
        const int32_t share = round_up(ceil_div(plan_.lines(block), pieces), kFloatsPerBlock);
        const auto first = static_cast<int32_t>(shares_.stretch_of(worker_) - shares_.first_stretch(block)) * share;
        const int32_t lines = smaller(share, plan_.lines(block) - first);
        if (lines <= 0) return;
        const PieceWeights weights(tiling_, pieces, lines);
        order_pipes<HardEvent::V_MTE2>();
        for (int32_t piece = 0; piece < pieces; ++piece) weights.load(piece, piece_of(block, piece)[first]);
        order_pipes<HardEvent::MTE2_V>();
        weights.weigh(statistics_);
        ending_.finish_lines(block, first, lines, statistics_);
        if constexpr (!Ending::kDequantises) weights.scale(scratch_.last_factors);
        for (int32_t line = 0; line < lines; line += tiling_.slice_lines) {
            const Matrix sums{sums_.current(), smaller(tiling_.slice_lines, lines - line), tiling_.pitch,
                              tiling_.pitch};
            add_pieces(block, weights, first, line, sums);
            order_pipes<HardEvent::V_MTE3>();
            write_outputs(block, first + line, sums);
            sums_.rotate();
        }
    }

    __aicore__ inline GlobalTensor<float> piece_of(const Block& block, int32_t piece) const {
        return partial(tree_.input_slot(block, 1, piece));
    }

    // A slot of the ring takes several pieces' slices, and is requested while the other is used.
    __aicore__ inline void add_pieces(const Block& block, const PieceWeights& weights, int32_t first, int32_t line,
                                      const Matrix& sums) {
        const auto pieces = static_cast<int32_t>(shares_.pieces(block));
        const int32_t floats = sums.rows * tiling_.pitch;
        const int32_t at_once = smaller(tiling_.ring_floats / floats, ceil_div(pieces, 4));
        for (int32_t next = 0; next < pieces + at_once; next += at_once) {
            if (next < pieces) {
                const LocalTensor<float> slot = ring_.begin_fill();
                for (int32_t piece = next; piece < smaller(next + at_once, pieces); ++piece) {
                    AscendC::DataCopy(slot[(piece - next) * floats],
                                      piece_of(block, piece)[kStatisticsFloats + (first + line) * tiling_.pitch],
                                      floats);
                }
                ring_.end_fill();
            }
            if (next == 0) continue;
            const LocalTensor<float> arrived = ring_.begin_use();
            for (int32_t piece = next - at_once; piece < smaller(next, pieces); ++piece) {
                if (piece == 0) {
                    scale_into(sums, arrived, weights.of(0)[line]);
                } else {
                    add_scaled(sums, arrived[piece % at_once * floats], weights.of(piece)[line]);
                }
            }
            if (next >= pieces) convert(sums, line, arrived);
            ring_.end_use();
        }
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
        const int32_t lines = plan_.lines(block);
        ending_.finish_lines(block, 0, lines, statistics_);
        if constexpr (!Ending::kDequantises) {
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
        if (!Ending::kDequantises && plan_.streams_rows()) {
            GlobalTensor<uint8_t> out = global_tensor<uint8_t>(plan_.out);
            out.SetL2CacheHint(AscendC::CacheMode::CACHE_MODE_DISABLE);
            AscendC::DataCopy(out[runs.head_of(first_line) * tiling_.width * size], converted,
                              sums.rows * tiling_.width * size);
            return;
        }
        for (int32_t done = 0; done < sums.rows;) {
            const int32_t line = first_line + done;
            const int32_t count = runs.together(line, sums.rows - done);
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
    int64_t left_in_round_ = -2;
    SumsBuffers sums_;
    Statistics statistics_;
};

}  // namespace aa::flash
